core_sources += is_static ? files('bare.c') : files('descriptors.c', 'posix.c')
