project(
  'splice-vendor-template',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)
cc = meson.get_compiler('c')

# `splice config` says where the SDK is. In an environment that is not activated, it may be found
# only through the Python that runs meson.
splice = [find_program('splice', native: true, required: false)]
if not splice[0].found()
  splice = [import('python').find_installation(modules: ['splice']), '-m', 'splice']
endif
include_dirs = run_command(splice, 'config', '--include-dirs', check: true).stdout().strip()
kit_sources = run_command(splice, 'config', '--kit-sources', '--kit-posix-sources', check: true)
version_script = run_command(splice, 'config', '--version-script', check: true).stdout().strip()

# Fused multiply-adds would make float results depend on the processor.
c_args = cc.get_supported_arguments('-ffp-contract=off', '-ffunction-sections', '-fdata-sections')
foreach directory : include_dirs.split('\n')
  c_args += '-I' + directory
endforeach

# The kit is compiled in, so it follows a cross file or -Db_sanitize. Nothing of Splice is linked.
shared_library(
  'splice_vendor_template',
  'template.c',
  kit_sources.stdout().strip().split('\n'),
  c_args: c_args,
  dependencies: [cc.find_library('m', required: false), dependency('threads'), dependency('dl')],
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,--gc-sections'],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'splice',
)
