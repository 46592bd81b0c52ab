# A vendor sees the public headers and this directory, and links nothing of the core.
vendor_includes = [public_headers, include_directories('.')]

# Fused multiply-adds would make float results depend on the processor.
vendor_args = strict_args + ['-ffp-contract=off']

kit_posix_sources = files(
  'kit/device/posix/bytecode.c',
  'kit/device/posix/cache.c',
  'kit/device/posix/compiler.c',
  'kit/device/posix/container.c',
  'kit/device/posix/queue.c',
)

kit_static = static_library(
  'splice_kit',
  is_static ? [] : kit_posix_sources,
  'kit/device/buffers.c',
  'kit/device/executable.c',
  'kit/device/hash.c',
  'kit/device/instance.c',
  'kit/device/invocation.c',
  'kit/device/options.c',
  'kit/elementwise.c',
  'kit/estimate.c',
  'kit/fixed_point.c',
  'kit/layout.c',
  'kit/operator.c',
  'kit/ops/batch_matmul.c',
  'kit/ops/composite.c',
  'kit/ops/convolution.c',
  'kit/ops/lut16.c',
  'kit/ops/operands.c',
  'kit/ops/recurrent.c',
  'kit/ops/sigmoid.c',
  'kit/ops/strided_slice.c',
  'kit/ops/weights.c',
  'kit/program.c',
  'kit/quantize.c',
  'kit/reduce.c',
  'kit/reshape.c',
  'kit/resize.c',
  'kit/softmax.c',
  'kit/support.c',
  'kit/vendor.c',
  'kit/window.c',
  c_args: vendor_args,
  gnu_symbol_visibility: 'hidden',
  include_directories: vendor_includes,
  install: true,
  install_dir: library_dir,
)
install_subdir('kit', install_dir: source_dir)
kit = declare_dependency(
  compile_args: vendor_args,
  dependencies: libm,
  include_directories: vendor_includes,
  link_with: kit_static,
)

subdir('reference')
if is_static
  subdir_done()
endif
subdir('cpu')
subdir('mali_opencl')
subdir('ethos_u_sim')
