openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
libm = meson.get_compiler('c').find_library('m', required: false)

directives = [
  '-Xboundscheck=' + get_option('boundscheck').to_string('True', 'False'),
  '-Xwraparound=False',
  '-Xinitializedcheck=False',
  '-Xcdivision=True',
  '-Xauto_pickle=False',
]
# A fused multiply-add rounds differently, so only the screens may ask for one.
c_args = ['-ffp-contract=off', '-fno-math-errno']

plain_kernels = [
  'categories',
  'runtime',
]

foreach name : plain_kernels
  py.extension_module(
    name, name + '.pyx',
    cython_args: directives + ['--module-name', 'kmeans_ext._kernels.' + name],
    c_args: c_args,
    dependencies: [openmp, libm],
    subdir: 'kmeans_ext/_kernels',
    install: true,
  )
endforeach
