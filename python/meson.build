ffi_declarations = custom_target(
  input: 'ffi_declarations.py',
  output: 'ffi_declarations.txt',
  command: [python, '@INPUT@', meson.project_source_root() / 'include', '@OUTPUT@'],
  depends: core_static, # It is rebuilt whenever a public header changes.
)

ffi_source = custom_target(
  input: [ffi_declarations, 'ffi_prelude.h'],
  output: '_ffi.c',
  command: [python, '-m', 'cffi.gen_src', 'read-sources', 'splice.native._ffi', '@INPUT@', '@OUTPUT@'],
)

python.extension_module(
  '_ffi',
  ffi_source,
  include_directories: public_headers,
  install: true,
  limited_api: '3.10',
  link_with: core_static,
  override_options: ['warning_level=1'],
  subdir: 'splice/native',
)

# The buffer protocol joined the limited API in 3.11, as it stood in 3.10. So this loads there too.
python.extension_module(
  '_arrays',
  'arrays.c',
  install: true,
  limited_api: '3.11',
  subdir: 'splice/native',
)

install_subdir('splice', install_dir: python.get_install_dir(), install_tag: 'python-runtime')
