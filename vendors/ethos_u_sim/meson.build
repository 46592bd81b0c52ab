# The simulator knows nothing of the vendor ABI, so tests and fuzzers can link it alone.
ethos_npu = static_library(
  'ethos_npu',
  'npu/arithmetic.c',
  'npu/convolve.c',
  'npu/disassemble.c',
  'npu/elementwise.c',
  'npu/feature_map.c',
  'npu/filter.c',
  'npu/operation.c',
  'npu/pool.c',
  'npu/program.c',
  'npu/stream.c',
  'npu/weight_stream.c',
  c_args: vendor_args,
  gnu_symbol_visibility: 'hidden',
  include_directories: vendor_includes,
)

ethos_u_sim_vendor = shared_library(
  'splice_vendor_ethos_u_sim',
  'bytecode.c',
  'chain.c',
  'executable.c',
  'invocation.c',
  'options.c',
  'vendor.c',
  dependencies: [kit, threads],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: vendor_dir,
  link_with: ethos_npu,
)
