demanding_vendor = shared_library(
  'splice_vendor_demanding',
  'bytecode.c',
  'demanding.c',
  'vault.c',
  dependencies: kit,
  gnu_symbol_visibility: 'hidden',
)
