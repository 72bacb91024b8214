"""Types, checks, CPU variants, threads and progress: what every other layer uses."""
