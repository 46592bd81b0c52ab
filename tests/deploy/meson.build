# The allocator is not public, so this one is built from the core's own source.
test_arena = executable(
  'test_arena',
  'test_arena.c',
  '../../dispatch_core/memory/arena.c',
  c_args: strict_args,
  dependencies: splice_dep,
  include_directories: include_directories('../c', '../../dispatch_core'),
  link_with: test_support,
)
test('test_arena', test_arena, timeout: 600)

# Programs that the Python tests run, on files that they compile.
programs = ['outlive_file', 'run_entries', 'starve_model']
if cc.has_function('__libc_malloc') # It wraps glibc's allocator.
  programs += 'count_heap_calls'
endif
foreach name : programs
  executable(
    name,
    name + '.c',
    c_args: strict_args,
    dependencies: splice_dep,
    include_directories: include_directories('../c'),
    link_with: test_support,
  )
endforeach
foreach name : ['camera', 'generate', 'run_model']
  executable(name, '../../examples' / name + '.c', c_args: strict_args, dependencies: splice_dep)
endforeach
