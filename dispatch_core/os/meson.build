core_sources += files(
  'descriptors.c',
  'posix.c',
)
