plain_kernels += files('prototypes.pyx', 'relations.pyx', 'writing.pyx')
