plain_kernels += files('sampling.pyx')
vector_kernels += files('merging.pyx', 'seeding.pyx')
