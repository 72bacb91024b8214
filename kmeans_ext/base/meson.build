plain_kernels += files('pool.pyx', 'runtime.pyx')
