core_dependencies = [threads, dependency('dl')]

core_static = static_library(
  'splice_core',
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
  'os/descriptors.c',
  'os/posix.c',
  'plan/chains.c',
  'plan/copy.c',
  'plan/flatbuffer.c',
  'plan/graph_reader.c',
  'plan/layout.c',
  'plan/order.c',
  'plan/plan.c',
  'plan/plan_reader.c',
  'plan/run.c',
  'plan/session.c',
  'plan/slots.c',
  'requirements.c',
  'submission.c',
  'support.c',
  'vendor_tables.c',
  c_args: strict_args,
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  include_directories: public_headers,
)

if not get_option('python')
  core_shared = shared_library(
    'splice',
    link_whole: core_static,
    dependencies: core_dependencies,
    install: true,
  )
  splice_dep = declare_dependency(include_directories: public_headers, link_with: core_shared)
endif
