demanding_vendor = shared_library(
  'splice_vendor_demanding',
  'bytecode.c',
  'chain.c',
  'demanding.c',
  'queue.c',
  'vault.c',
  dependencies: [kit, threads],
  gnu_symbol_visibility: 'hidden',
)
