/* Operators that move, pick or reduce elements. */
KERNEL(mean)
