# Each bridge holds its own copy of the core, and exports only what its framework looks for.
bridge_options = {
  'c_args': strict_args + [
    '-DSPLICE_BUNDLED_VENDORS="@0@"'.format(fs.relative_to(vendor_dir, bridge_dir)),
  ],
  'dependencies': core_dependencies + [libm],
  'gnu_symbol_visibility': 'hidden',
  'include_directories': [public_headers, include_directories('..')],
  'install': true,
  'install_dir': bridge_dir,
  'link_args': cc.get_supported_link_arguments('-Wl,--exclude-libs,ALL'),
  'link_with': core_static,
}

shared_library(
  'splice_tflite_delegate',
  'settings.c',
  'tflite/arithmetic.c',
  'tflite/benefit.c',
  'tflite/claim.c',
  'tflite/delegate.c',
  'tflite/fallback.c',
  'tflite/operators.c',
  'tflite/partition.c',
  'tflite/program.c',
  'tflite/report.c',
  'tflite/schedule.c',
  'tflite/shapes.c',
  'tflite/sums.c',
  'tflite/view.c',
  kwargs: bridge_options,
)

shared_library(
  'LiteRtDispatch_Splice',
  'litert/dispatch.c',
  'litert/invocation.c',
  'litert/older.c',
  'settings.c',
  kwargs: bridge_options,
)

shared_library(
  'splice_onnxruntime_provider',
  'onnxruntime/context.c',
  'onnxruntime/provider.c',
  'settings.c',
  kwargs: bridge_options,
)
