plain_sources = files('compiler.c', 'execute.c', 'memory.c', 'program.c', 'queue.c', 'vendor.c')
plain_settings = {
  'dependencies': [libm, threads, dependency('dl')],
  'include_directories': public_headers,
}
plain_args = strict_args + ['-ffp-contract=off']

plain_vendor = shared_library(
  'splice_vendor_plain',
  plain_sources,
  c_args: plain_args,
  gnu_symbol_visibility: 'hidden',
  kwargs: plain_settings,
)

# A copy of this named libsplice_vendor_<fault>.so has that one fault.
plain_flawed = shared_library(
  'flawed',
  plain_sources + files('faults.c'),
  c_args: plain_args + ['-DWITH_FAULTS'],
  gnu_symbol_visibility: 'hidden',
  kwargs: plain_settings,
)

# This fault is in how it is built.
plain_exposed = shared_library(
  'exposed',
  plain_sources + files('faults.c'),
  c_args: plain_args + ['-DWITH_FAULTS'],
  kwargs: plain_settings,
)
