fs = import('fs')
threads = dependency('threads')
# Only its thread setting is used, so that threadpoolctl can limit ours.
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
libm = meson.get_compiler('c').find_library('m', required: false)

directives = [
  '-Xboundscheck=' + get_option('boundscheck').to_string('True', 'False'),
  '-Xwraparound=False',
  '-Xinitializedcheck=False',
  '-Xcdivision=True',
  '-Xauto_pickle=False',
  '-Xcpow=True',
]
folders = ['base', 'screen', 'engine', 'start', 'choose_k', 'tables']
foreach folder : folders
  directives += '-I' + meson.current_source_dir() / folder
endforeach
# A fused multiply-add rounds differently, so only the code itself may ask for one.
c_args = ['-ffp-contract=off', '-fno-math-errno', '-fno-strict-aliasing', '-Wno-psabi']
# The tiles are small inline functions that depend on their callers' constants.
c_args += meson.get_compiler('c').get_supported_arguments(
  '--param=max-inline-insns-single=600', '--param=inline-unit-growth=150',
)

plain_kernels = files('categories.pyx', 'outliers.pyx')
# These are built once for each CPU variant, and one build is chosen at import.
vector_kernels = files('assign.pyx')
foreach folder : ['base', 'engine', 'start', 'refine', 'choose_k', 'tables']
  subdir(folder)
endforeach

variants = {}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  variants = {
    '_avx2': avx2,
    '_avx512': avx2 + ['-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vnni'],
  }
endif

modules = []
foreach source : plain_kernels + vector_kernels
  modules += [[source, fs.stem(source), []]]
endforeach
foreach source : vector_kernels
  foreach suffix, flags : variants
    modules += [[source, fs.stem(source) + suffix, flags]]
  endforeach
endforeach

# Memoryview support is compiled once, and not into each kernel.
shared_source = custom_target(
  output: '_cyutility.c',
  command: meson.get_compiler('cython').cmd_array() + [
    '-3', '--generate-shared=' + meson.current_build_dir() / '_cyutility.c',
  ],
)
py.extension_module('_cyutility', shared_source, subdir: 'kmeans_ext/_kernels', install: true)
directives += '--shared=kmeans_ext._kernels._cyutility'

foreach module : modules
  py.extension_module(
    module[1], module[0],
    cython_args: directives + ['--module-name', 'kmeans_ext._kernels.' + module[1]],
    c_args: c_args + module[2],
    include_directories: 'base',
    dependencies: [libm, threads] + (module[1] == 'runtime' ? [openmp] : []),
    subdir: 'kmeans_ext/_kernels',
    install: true,
  )
endforeach
