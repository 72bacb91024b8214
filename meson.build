project(
  'kmeans-ext', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

subdir('kmeans_ext')
caches = []
foreach package : [
  '.', '_base', '_choose_k', '_kernels', '_outliers', '_refine', '_report', '_rows', '_start',
  '_storage', '_tables', 'sklearn',
]
  caches += package == '.' ? '__pycache__' : package / '__pycache__'
endforeach
install_subdir('python/kmeans_ext', install_dir: py.get_install_dir(), exclude_directories: caches)
