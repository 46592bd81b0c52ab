foreach id, claims_exact : {'dense' : 'true', 'roughly' : 'false'}
  shared_library(
    'splice_vendor_' + id,
    'dense.c',
    c_args: ['-DVENDOR_ID="@0@"'.format(id), '-DCLAIMS_EXACT=' + claims_exact],
    dependencies: kit,
    gnu_symbol_visibility: 'hidden',
  )
endforeach
