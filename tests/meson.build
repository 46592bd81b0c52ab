subdir('vendors/demanding')
subdir('vendors/faulty')
subdir('c')
