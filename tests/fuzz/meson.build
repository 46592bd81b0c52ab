fuzz_base = declare_dependency(
  compile_args: [strict_args, '-DBUILD_ROOT="@0@"'.format(meson.project_build_root())],
  dependencies: host_server,
  include_directories: [vendor_includes, include_directories('../c')],
)
fuzz_driver = static_library(
  'fuzz_driver',
  'fuzz.c',
  'invoke.c',
  '../c/support.c',
  get_option('libfuzzer') ? 'libfuzzer.c' : 'replay.c',
  dependencies: fuzz_base,
)

foreach name, extra : {
  'cache': {'sources': files('../../vendors/kit/device/posix/cache.c')},
  'ethos': {'link_with': ethos_npu},
  'graph': {},
  'plan': {},
  'replies': {'link_args': '-Wl,--wrap=os_child_start,--wrap=os_child_end'},
  'requests': {'link_args': '-Wl,--wrap=os_library_open'},
}
  executable(
    name,
    name + '.c',
    extra.get('sources', []),
    dependencies: fuzz_base,
    link_args: [extra.get('link_args', []), get_option('libfuzzer') ? '-fsanitize=fuzzer' : []],
    link_whole: fuzz_driver,
    link_with: extra.get('link_with', []),
  )
endforeach
