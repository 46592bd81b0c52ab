shared_library('splice_vendor_rude', 'rude.c', dependencies: kit, gnu_symbol_visibility: 'hidden')
