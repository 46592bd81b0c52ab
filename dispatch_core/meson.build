# With no operating system there is no heap, thread or dlopen, and every library is an archive.
is_static = host_machine.system() == 'none'

if is_static
  core_dependencies = []
  core_args = ['-DSPLICE_STATIC']
else
  core_dependencies = [threads, dependency('dl')]
  core_args = ['-DSPLICE_VENDOR_DIR="@0@"'.format(fs.relative_to(vendor_dir, library_dir))]
endif

core_sources = files(
  'arena_planner.c',
  'buffer.c',
  'chain.c',
  'compiler.c',
  'custom_operators.c',
  'environment.c',
  'event.c',
  'executable.c',
  'graph_check.c',
  'instance.c',
  'invocation.c',
  'loader.c',
  'requirements.c',
  'submission.c',
  'support.c',
  'vendor_tables.c',
)
subdir('os')
subdir('plan')
if not is_static
  subdir('remote')
  subdir('validation')
endif

core_static = static_library(
  'splice_core',
  core_sources,
  c_args: [strict_args, core_args],
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  include_directories: public_headers,
  install: is_static,
  install_dir: library_dir,
)
if is_static
  splice_dep = declare_dependency(include_directories: public_headers, link_with: core_static)
  subdir_done()
endif

core_shared = shared_library(
  'splice',
  link_whole: core_static,
  dependencies: core_dependencies,
  install: true,
  install_dir: library_dir,
  # A versioned name needs a symbolic link, which a wheel cannot hold.
  kwargs: get_option('python') ? {} : {'soversion': 0},
)
splice_dep = declare_dependency(include_directories: public_headers, link_with: core_shared)

subdir('bridges')
subdir('host')
subdir('runner')
