test_support = static_library('test_support', 'support.c', c_args: strict_args, dependencies: splice_dep)

# Programs that the Python tests and benchmarks run, on plans that they make.
foreach name : ['run_plans', 'time_invoke', 'race_sessions', 'sync_dma_bufs']
  executable(name, name + '.c', c_args: strict_args, dependencies: [splice_dep, dependency('dl'), threads], link_with: test_support)
endforeach

vendor_dirs = []
foreach place : ['vendors/reference', 'vendors/cpu', 'tests/vendors/demanding']
  vendor_dirs += meson.project_build_root() / place
endforeach

foreach name : ['test_dispatch', 'test_arena_planner', 'test_copies', 'test_events', 'test_submissions']
  program = executable(name, name + '.c', c_args: strict_args, dependencies: [splice_dep, threads], link_with: test_support)
  test(name, program, args: ':'.join(vendor_dirs), depends: [reference_vendor, cpu_vendor, demanding_vendor], timeout: 600)
endforeach
