project(
  'kmeans-ext', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

subdir('kmeans_ext')
list_caches = '''
import os
os.chdir("python/kmeans_ext")
print(*(os.path.normpath(f"{folder}/__pycache__") for folder, _, _ in os.walk(".")))
'''
caches = run_command(py, '-c', list_caches, check: true).stdout().split()
install_subdir('python/kmeans_ext', install_dir: py.get_install_dir(), exclude_directories: caches)
