chips = {
  'half' : ['-DROUND=FLOAT16', '-DPRECISION=SPLICE_PRECISION_FLOAT16'],
  'brain' : ['-DROUND=BFLOAT16', '-DPRECISION=SPLICE_PRECISION_BFLOAT16'],
  'secretly_half' : ['-DROUND=FLOAT16'],
  'compiles_ten' : ['-DCOMPILE_LIMIT=10'],
  'loads_ten' : ['-DLOAD_LIMIT=10'],
  'compiles_none' : ['-DCOMPILE_LIMIT=0'],
  'caching' : ['-DSDK_VERSION="1"'],
}
foreach id, arguments : chips
  shared_library(
    'splice_vendor_' + id,
    'chip.c',
    c_args: ['-DVENDOR_ID="@0@"'.format(id), '-DBLOB_VERSION=1', arguments],
    dependencies: kit,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

# A later release of `caching`, which cannot run the first one's blobs.
shared_library(
  'next_release',
  'chip.c',
  c_args: ['-DVENDOR_ID="caching"', '-DBLOB_VERSION=2'],
  dependencies: kit,
  gnu_symbol_visibility: 'hidden',
)
