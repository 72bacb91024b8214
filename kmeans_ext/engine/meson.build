vector_kernels += files(
  'frames.pyx', 'heads.pyx', 'measure.pyx', 'neighbors.pyx', 'ranges.pyx', 'sorting.pyx',
  'sums.pyx',
)
