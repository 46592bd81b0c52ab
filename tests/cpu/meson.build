test_thread_pool = executable(
  'test_thread_pool',
  '../c/test_thread_pool.c',
  '../../vendors/cpu/thread_pool.c',
  dependencies: [splice_dep, kit, threads],
  link_with: test_support,
)
test('test_thread_pool', test_thread_pool, timeout: 120)
