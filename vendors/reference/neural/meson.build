reference_sources += files(
  'activation.c',
  'batch_matmul.c',
  'conv.c',
  'pool.c',
  'products.c',
  'sigmoid.c',
)
