plain_kernels += files('sampling.pyx')
vector_kernels += files('hartigan.pyx', 'merging.pyx', 'seeding.pyx')
