plain_kernels += []
