reference_sources += files(
  'reduce.c',
)
