/* Operators that compute on each element, or on each row. */
KERNEL(add)
KERNEL(dequantize)
KERNEL(quantize)
KERNEL(softmax)
