MAX_THREADS: int
runner: object
