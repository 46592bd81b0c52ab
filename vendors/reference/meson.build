reference_sources = files('kernels.c', 'reference.c')
subdir('control')
subdir('layout')
subdir('math')
subdir('neural')

reference_vendor = build_target(
  'splice_vendor_reference',
  reference_sources,
  target_type: is_static ? 'static_library' : 'shared_library',
  c_args: is_static ? ['-DSPLICE_VENDOR_STATIC'] : [],
  dependencies: kit,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: vendor_dir,
)
