subdir('custom_ops')
subdir('vendors/demanding')
subdir('vendors/faulty')
subdir('c')
