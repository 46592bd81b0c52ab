core_dependencies = [threads, dependency('dl')]
core_args = ['-DSPLICE_VENDOR_DIR="@0@"'.format(fs.relative_to(vendor_dir, library_dir))]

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
subdir('remote')
subdir('validation')

core_static = static_library(
  'splice_core',
  core_sources,
  c_args: [strict_args, core_args],
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  include_directories: public_headers,
)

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
