executable(
  'race_models',
  'race_models.c',
  c_args: strict_args,
  dependencies: [splice_dep, threads],
  include_directories: '../c',
  link_with: test_support,
)
shared_library('bad_disk', 'bad_disk.c', c_args: strict_args)
