reference_sources = files('reference.c')
subdir('control')
subdir('layout')
subdir('math')
subdir('neural')

reference_vendor = shared_library(
  'splice_vendor_reference',
  reference_sources,
  dependencies: kit,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: vendor_dir,
)
