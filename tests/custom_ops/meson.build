shared_library('repeat', 'repeat.c', c_args: strict_args, gnu_symbol_visibility: 'hidden', include_directories: public_headers)
