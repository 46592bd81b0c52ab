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
    'starve_proxy': 'starve_proxy.c',
  }
    executable(name, source, 'hosted.c', dependencies: remote_tests, link_args: '-Wl,--wrap=SpliceEnvironmentAddDirectory')
  endforeach
endif
