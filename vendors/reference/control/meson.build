reference_sources += files('copies.c', 'flow.c', 'registered.c')
