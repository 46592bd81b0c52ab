foreach name : ['thread_pool', 'topology']
  program = executable(
    'test_' + name,
    'test_@0@.c'.format(name),
    '../../vendors/cpu/@0@.c'.format(name),
    dependencies: [splice_dep, kit, threads],
    include_directories: '../c',
    link_with: test_support,
  )
  test('test_' + name, program, timeout: 600)
endforeach
