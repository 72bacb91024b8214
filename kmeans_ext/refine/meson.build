plain_kernels += files('transport.pyx')
