foreach name : ['abuse_bytecode', 'decode_weights']
  executable(
    name,
    name + '.c',
    c_args: strict_args,
    dependencies: [splice_dep, threads],
    include_directories: [vendor_includes, include_directories('../c')],
    link_with: [test_support, ethos_npu],
  )
endforeach
