executable(
  'decode_weights',
  'decode_weights.c',
  c_args: strict_args,
  dependencies: [splice_dep, threads],
  include_directories: [vendor_includes, include_directories('../c')],
  link_with: [test_support, ethos_npu],
)
