plain_kernels += files('projection.pyx')
vector_kernels += files('partition.pyx')
