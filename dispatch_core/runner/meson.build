splice_run = executable(
  'splice-run',
  'arguments.c',
  'main.c',
  'tensors.c',
  c_args: strict_args,
  dependencies: splice_dep,
  install: true,
  install_dir: program_dir,
  install_rpath: '$ORIGIN' / fs.relative_to(library_dir, program_dir),
)
