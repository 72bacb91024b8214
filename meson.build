project(
  'kmeans-ext', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

subdir('kmeans_ext')
install_subdir(
  'python/kmeans_ext',
  install_dir: py.get_install_dir(),
  exclude_directories: [
    '__pycache__', '_kernels/__pycache__', '_search/__pycache__', '_tables/__pycache__',
    'sklearn/__pycache__',
  ],
)
