project(
  'splice',
  'c',
  version: '0.1.0',
  meson_version: '>=1.3',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DSPLICE_PROJECT_VERSION="@0@"'.format(meson.project_version()),
  language: 'c',
)
# For the code that we write, and not for the module that cffi generates.
strict_args = cc.get_supported_arguments(
  '-Wpedantic',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wvla',
)

libm = cc.find_library('m', required: false)
threads = dependency('threads')
public_headers = include_directories('include')

if get_option('python')
  python = import('python').find_installation(pure: false)
  sdk_dir = python.get_install_dir() / 'splice' / 'sdk'
  header_dir = sdk_dir / 'include'
  vendor_dir = sdk_dir / 'vendors'
  program_dir = sdk_dir / 'bin'
else
  header_dir = get_option('includedir')
  vendor_dir = get_option('libdir') / 'splice'
  program_dir = get_option('bindir')
endif
install_subdir('include/splice', install_dir: header_dir)

subdir('dispatch_core')
subdir('vendors')
if get_option('python')
  subdir('python')
endif
if get_option('tests')
  subdir('tests')
endif
