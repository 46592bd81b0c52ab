/* Operators that branch, loop, keep state or call the application. */
KERNEL(assign_variable)
KERNEL(densify)
KERNEL(if)
KERNEL(read_variable)
KERNEL(while)
/* It takes any name, so it comes after every other custom kernel. */
CUSTOM_KERNEL(registered)
