/* Layers: convolutions, pooling, matrix products and recurrent cells. */
KERNEL(average_pool_2d)
KERNEL(conv_2d)
KERNEL(depthwise_conv_2d)
KERNEL(fully_connected)
KERNEL(max_pool_2d)
