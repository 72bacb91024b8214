plain_kernels += files('intervals.pyx', 'sampling.pyx')
vector_kernels += files('hartigan.pyx', 'seeding.pyx')
