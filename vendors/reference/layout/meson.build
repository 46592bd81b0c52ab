reference_sources += files(
  'box.c',
  'gather.c',
  'join.c',
  'number.c',
  'operands.c',
  'reduce.c',
  'reorder.c',
  'repeat.c',
  'shape.c',
  'slice.c',
  'strided_slice.c',
)
