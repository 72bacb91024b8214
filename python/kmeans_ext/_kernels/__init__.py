"""The compiled kernels; their sources are the .pyx files of the same names."""
