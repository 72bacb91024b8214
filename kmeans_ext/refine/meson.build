plain_kernels += files('transport.pyx')
vector_kernels += files('merging.pyx')
