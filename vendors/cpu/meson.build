# Only a microkernel file gets an instruction set's flags, so nothing else can raise SIGILL.
instruction_sets = {
  'x86_64': {'avx2': ['-mavx2', '-mfma']},
  'aarch64': {'neon': [], 'neon_dot': ['-march=armv8.2-a+dotprod']},
  'arm': {'neon': ['-march=armv7-a', '-mfpu=neon']},
}.get(host_machine.cpu_family(), {}) + {'portable': []}

microkernels = []
foreach name, flags : instruction_sets
  microkernels += static_library(
    'microkernels_' + name,
    'microkernels' / name + '.c',
    c_args: flags,
    dependencies: kit,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

cpu_vendor = shared_library(
  'splice_vendor_cpu',
  'conv.c',
  'cpu.c',
  'depthwise.c',
  'elementwise.c',
  'filter.c',
  'isa.c',
  'pool.c',
  'softmax.c',
  'thread_pool.c',
  dependencies: [kit, threads],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: vendor_dir,
  link_with: microkernels,
)
