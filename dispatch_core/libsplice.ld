INPUT(libsplice.so.1)
