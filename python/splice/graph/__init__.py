"""Models as data: the graph, its operators, and `.tflite` files. It calls no C."""
