# The template is a project of its own. Building it here holds it to this one's warnings and lint.
shared_library(
  'splice_vendor_template',
  '../../vendors/template/kernels/template.c',
  dependencies: kit,
  gnu_symbol_visibility: 'hidden',
)

shared_library(
  'newer_litert',
  'newer_litert.c',
  c_args: strict_args,
  gnu_symbol_visibility: 'hidden',
  include_directories: [public_headers, include_directories('../../dispatch_core')],
)
