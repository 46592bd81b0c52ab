foreach variant : ['unruly', 'stillborn']
  shared_library(
    'splice_vendor_' + variant,
    'unruly.c',
    c_args: ['-DVARIANT="@0@"'.format(variant)],
    dependencies: kit,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

# These run only on this machine.
if not meson.is_cross_build()
  remote_tests = declare_dependency(
    compile_args: strict_args,
    dependencies: [splice_dep, threads],
    include_directories: '../c',
    link_with: test_support,
  )
  # The core's own tests, with every vendor moved to another process.
  foreach name, source : {
    'hosted_submissions': '../c/test_submissions.c',
    'hosted_race': '../c/race_sessions.c',
    'abuse_proxy': 'abuse_proxy.c',
  }
    executable(name, source, 'hosted.c', dependencies: remote_tests, link_args: '-Wl,--wrap=SpliceEnvironmentAddDirectory')
  endforeach

  executable('abuse_server', 'abuse_server.c', 'damage.c', dependencies: [host_server, remote_tests])
  executable(
    'lying-splice-host',
    'lying_host.c',
    'damage.c',
    dependencies: [host_server, remote_tests],
    link_args: '-Wl,--wrap=os_stream_write',
    objects: host_program.extract_all_objects(recursive: false),
  )
endif
