variants = ['major', 'hole', 'cut', 'misnamed', 'refuses', 'driverless', 'older', 'newer', 'unexported']
foreach variant : variants
  # The entry point of a vendor that is meant to be linked in has another name.
  extra = variant == 'unexported' ? ['-DSPLICE_VENDOR_STATIC'] : []
  shared_library(
    'splice_vendor_' + variant,
    'faulty.c',
    c_args: ['-DVARIANT="@0@"'.format(variant)] + extra,
    dependencies: kit,
    gnu_symbol_visibility: 'hidden',
  )
endforeach
