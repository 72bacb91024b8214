vector_kernels += files('centers.pyx', 'measure.pyx')
