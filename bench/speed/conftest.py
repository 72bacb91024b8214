def pytest_addoption(parser):
    parser.addoption("--library", default="ours", help="one a process, since idle pools spin")
