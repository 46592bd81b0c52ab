project(
  'splice',
  'c',
  version: '1.1.0',
  meson_version: '>=1.3',
  default_options: [
    'c_std=c11',
    'warning_level=2',
    'buildtype=release',
    'python.allow_limited_api=false', # Only `./dev wheels` needs it.
  ],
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

fs = import('fs')

# The wheel carries the same SDK as a plain install, inside the package. splice/paths.py finds it.
if get_option('python')
  python = import('python').find_installation(pure: false)
  sdk_dir = python.get_install_dir() / 'splice' / 'sdk'
  header_dir = sdk_dir / 'include'
  library_dir = sdk_dir / 'lib'
  vendor_dir = sdk_dir / 'vendors'
  bridge_dir = sdk_dir / 'bridges'
  program_dir = sdk_dir / 'bin'
  source_dir = sdk_dir / 'src'
else
  header_dir = get_option('prefix') / get_option('includedir')
  library_dir = get_option('prefix') / get_option('libdir')
  vendor_dir = library_dir / 'splice'
  bridge_dir = vendor_dir / 'bridges'
  program_dir = get_option('prefix') / get_option('bindir')
  source_dir = get_option('prefix') / get_option('datadir') / 'splice'
endif
install_subdir('include/splice', install_dir: header_dir)

subdir('dispatch_core')
subdir('vendors')
install_subdir('vendors/template', install_dir: source_dir)

# Paths are relative to the .pc file, so that an installed tree can be moved.
pkgconfig_dir = library_dir / 'pkgconfig'
foreach template : ['dispatch_core/splice.pc.in', 'vendors/splice-kit.pc.in']
  configure_file(
    input: template,
    output: '@BASENAME@',
    configuration: {
      'VERSION': meson.project_version(),
      'HEADER_DIR': fs.relative_to(header_dir, pkgconfig_dir),
      'VENDOR_DIR': fs.relative_to(vendor_dir, pkgconfig_dir),
      'SOURCE_DIR': fs.relative_to(source_dir, pkgconfig_dir),
      # The dynamic loader does not look inside a Python package.
      'RPATH': get_option('python') ? '-Wl,-rpath,${libdir}' : '',
    },
    install_dir: pkgconfig_dir,
  )
endforeach
cmake_dir = library_dir / 'cmake' / 'Splice'
foreach template : ['cmake/SpliceConfig.cmake.in', 'cmake/SpliceConfigVersion.cmake.in']
  configure_file(
    input: template,
    output: '@BASENAME@',
    configuration: {
      'VERSION': meson.project_version(),
      'HEADER_DIR': fs.relative_to(header_dir, cmake_dir),
      'VENDOR_DIR': fs.relative_to(vendor_dir, cmake_dir),
      'SOURCE_DIR': fs.relative_to(source_dir, cmake_dir),
    },
    install_dir: cmake_dir,
  )
endforeach
meson.override_dependency('splice', splice_dep)
meson.override_dependency('splice-kit', kit)

if get_option('python')
  subdir('python')
endif
if get_option('tests')
  subdir('tests')
endif
