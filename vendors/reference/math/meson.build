reference_sources += files(
  'arithmetic.c',
  'convert.c',
  'softmax.c',
)
