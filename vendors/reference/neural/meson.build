reference_sources += files(
  'conv.c',
  'pool.c',
)
