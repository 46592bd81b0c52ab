/* Operator codes, which are TFLite's, and the attributes that each operator may carry.
 *
 * Attributes have the names and meanings of the fields in TFLite's schema, and are integers unless
 * marked. docs/operators.md lists the operators that the Python planner passes to vendors. A
 * composite also carries attributes of its own (rule 6.10).
 *
 * Written by `./dev generate` from the operator table. Do not edit.
 */
#ifndef SPLICE_OPERATORS_H
#define SPLICE_OPERATORS_H

/* clang-format off */
enum {
    /* fused_activation_function */
    SPLICE_OP_ADD = 0,
    /* padding, stride_w, stride_h, filter_width, filter_height, fused_activation_function */
    SPLICE_OP_AVERAGE_POOL_2D = 1,
    /* axis, fused_activation_function */
    SPLICE_OP_CONCATENATION = 2,
    /* padding, stride_w, stride_h, fused_activation_function, dilation_w_factor,
     * dilation_h_factor, quantized_bias_type */
    SPLICE_OP_CONV_2D = 3,
    /* padding, stride_w, stride_h, fused_activation_function, dilation_w_factor,
     * dilation_h_factor */
    SPLICE_OP_DEPTHWISE_CONV_2D = 4,
    /* block_size */
    SPLICE_OP_DEPTH_TO_SPACE = 5,
    SPLICE_OP_DEQUANTIZE = 6,
    SPLICE_OP_EMBEDDING_LOOKUP = 7,
    SPLICE_OP_FLOOR = 8,
    /* fused_activation_function, weights_format, keep_num_dims, quantized_bias_type */
    SPLICE_OP_FULLY_CONNECTED = 9,
    SPLICE_OP_HASHTABLE_LOOKUP = 10,
    /* fused_activation_function */
    SPLICE_OP_L2_NORMALIZATION = 11,
    /* padding, stride_w, stride_h, filter_width, filter_height, fused_activation_function */
    SPLICE_OP_L2_POOL_2D = 12,
    /* radius, bias (float), alpha (float), beta (float) */
    SPLICE_OP_LOCAL_RESPONSE_NORMALIZATION = 13,
    SPLICE_OP_LOGISTIC = 14,
    SPLICE_OP_LSH_PROJECTION = 15,
    /* fused_activation_function, cell_clip (float), proj_clip (float), kernel_type */
    SPLICE_OP_LSTM = 16,
    /* padding, stride_w, stride_h, filter_width, filter_height, fused_activation_function */
    SPLICE_OP_MAX_POOL_2D = 17,
    /* fused_activation_function */
    SPLICE_OP_MUL = 18,
    SPLICE_OP_RELU = 19,
    SPLICE_OP_RELU_N1_TO_1 = 20,
    SPLICE_OP_RELU6 = 21,
    SPLICE_OP_RESHAPE = 22,
    /* align_corners, half_pixel_centers */
    SPLICE_OP_RESIZE_BILINEAR = 23,
    /* fused_activation_function */
    SPLICE_OP_RNN = 24,
    /* beta (float) */
    SPLICE_OP_SOFTMAX = 25,
    /* block_size */
    SPLICE_OP_SPACE_TO_DEPTH = 26,
    /* fused_activation_function, rank */
    SPLICE_OP_SVDF = 27,
    SPLICE_OP_TANH = 28,
    SPLICE_OP_CONCAT_EMBEDDINGS = 29,
    SPLICE_OP_SKIP_GRAM = 30,
    SPLICE_OP_CALL = 31,
    SPLICE_OP_CUSTOM = 32,
    SPLICE_OP_EMBEDDING_LOOKUP_SPARSE = 33,
    SPLICE_OP_PAD = 34,
    /* fused_activation_function, time_major */
    SPLICE_OP_UNIDIRECTIONAL_SEQUENCE_RNN = 35,
    /* axis, batch_dims */
    SPLICE_OP_GATHER = 36,
    SPLICE_OP_BATCH_TO_SPACE_ND = 37,
    SPLICE_OP_SPACE_TO_BATCH_ND = 38,
    SPLICE_OP_TRANSPOSE = 39,
    /* keep_dims */
    SPLICE_OP_MEAN = 40,
    /* fused_activation_function */
    SPLICE_OP_SUB = 41,
    /* fused_activation_function */
    SPLICE_OP_DIV = 42,
    SPLICE_OP_SQUEEZE = 43,
    /* fused_activation_function, cell_clip (float), proj_clip (float), time_major */
    SPLICE_OP_UNIDIRECTIONAL_SEQUENCE_LSTM = 44,
    /* begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask, offset */
    SPLICE_OP_STRIDED_SLICE = 45,
    /* fused_activation_function, time_major, merge_outputs */
    SPLICE_OP_BIDIRECTIONAL_SEQUENCE_RNN = 46,
    SPLICE_OP_EXP = 47,
    SPLICE_OP_TOPK_V2 = 48,
    SPLICE_OP_SPLIT = 49,
    SPLICE_OP_LOG_SOFTMAX = 50,
    SPLICE_OP_DELEGATE = 51,
    /* fused_activation_function, cell_clip (float), proj_clip (float), time_major,
     * merge_outputs */
    SPLICE_OP_BIDIRECTIONAL_SEQUENCE_LSTM = 52,
    SPLICE_OP_CAST = 53,
    SPLICE_OP_PRELU = 54,
    SPLICE_OP_MAXIMUM = 55,
    SPLICE_OP_ARG_MAX = 56,
    SPLICE_OP_MINIMUM = 57,
    SPLICE_OP_LESS = 58,
    SPLICE_OP_NEG = 59,
    SPLICE_OP_PADV2 = 60,
    SPLICE_OP_GREATER = 61,
    SPLICE_OP_GREATER_EQUAL = 62,
    SPLICE_OP_LESS_EQUAL = 63,
    SPLICE_OP_SELECT = 64,
    SPLICE_OP_SLICE = 65,
    SPLICE_OP_SIN = 66,
    /* padding, stride_w, stride_h, fused_activation_function */
    SPLICE_OP_TRANSPOSE_CONV = 67,
    SPLICE_OP_SPARSE_TO_DENSE = 68,
    SPLICE_OP_TILE = 69,
    SPLICE_OP_EXPAND_DIMS = 70,
    SPLICE_OP_EQUAL = 71,
    SPLICE_OP_NOT_EQUAL = 72,
    SPLICE_OP_LOG = 73,
    /* keep_dims */
    SPLICE_OP_SUM = 74,
    SPLICE_OP_SQRT = 75,
    SPLICE_OP_RSQRT = 76,
    SPLICE_OP_SHAPE = 77,
    SPLICE_OP_POW = 78,
    SPLICE_OP_ARG_MIN = 79,
    /* min (float), max (float), num_bits, narrow_range */
    SPLICE_OP_FAKE_QUANT = 80,
    /* keep_dims */
    SPLICE_OP_REDUCE_PROD = 81,
    /* keep_dims */
    SPLICE_OP_REDUCE_MAX = 82,
    /* axis */
    SPLICE_OP_PACK = 83,
    SPLICE_OP_LOGICAL_OR = 84,
    /* axis */
    SPLICE_OP_ONE_HOT = 85,
    SPLICE_OP_LOGICAL_AND = 86,
    SPLICE_OP_LOGICAL_NOT = 87,
    /* axis */
    SPLICE_OP_UNPACK = 88,
    /* keep_dims */
    SPLICE_OP_REDUCE_MIN = 89,
    SPLICE_OP_FLOOR_DIV = 90,
    /* keep_dims */
    SPLICE_OP_REDUCE_ANY = 91,
    SPLICE_OP_SQUARE = 92,
    SPLICE_OP_ZEROS_LIKE = 93,
    SPLICE_OP_FILL = 94,
    SPLICE_OP_FLOOR_MOD = 95,
    SPLICE_OP_RANGE = 96,
    /* align_corners, half_pixel_centers */
    SPLICE_OP_RESIZE_NEAREST_NEIGHBOR = 97,
    /* alpha (float) */
    SPLICE_OP_LEAKY_RELU = 98,
    SPLICE_OP_SQUARED_DIFFERENCE = 99,
    /* mode */
    SPLICE_OP_MIRROR_PAD = 100,
    SPLICE_OP_ABS = 101,
    SPLICE_OP_SPLIT_V = 102,
    SPLICE_OP_UNIQUE = 103,
    SPLICE_OP_CEIL = 104,
    SPLICE_OP_REVERSE_V2 = 105,
    SPLICE_OP_ADD_N = 106,
    SPLICE_OP_GATHER_ND = 107,
    SPLICE_OP_COS = 108,
    SPLICE_OP_WHERE = 109,
    SPLICE_OP_RANK = 110,
    SPLICE_OP_ELU = 111,
    /* seq_dim, batch_dim */
    SPLICE_OP_REVERSE_SEQUENCE = 112,
    SPLICE_OP_MATRIX_DIAG = 113,
    SPLICE_OP_QUANTIZE = 114,
    SPLICE_OP_MATRIX_SET_DIAG = 115,
    SPLICE_OP_ROUND = 116,
    SPLICE_OP_HARD_SWISH = 117,
    /* then_subgraph_index, else_subgraph_index */
    SPLICE_OP_IF = 118,
    /* cond_subgraph_index, body_subgraph_index */
    SPLICE_OP_WHILE = 119,
    SPLICE_OP_NON_MAX_SUPPRESSION_V4 = 120,
    SPLICE_OP_NON_MAX_SUPPRESSION_V5 = 121,
    SPLICE_OP_SCATTER_ND = 122,
    SPLICE_OP_SELECT_V2 = 123,
    SPLICE_OP_DENSIFY = 124,
    SPLICE_OP_SEGMENT_SUM = 125,
    /* adj_x, adj_y */
    SPLICE_OP_BATCH_MATMUL = 126,
    /* exclusive, reverse */
    SPLICE_OP_CUMSUM = 128,
    SPLICE_OP_CALL_ONCE = 129,
    SPLICE_OP_BROADCAST_TO = 130,
    SPLICE_OP_RFFT2D = 131,
    /* padding, stride_w, stride_h, stride_d, dilation_w_factor, dilation_h_factor,
     * dilation_d_factor, fused_activation_function */
    SPLICE_OP_CONV_3D = 132,
    SPLICE_OP_IMAG = 133,
    SPLICE_OP_REAL = 134,
    SPLICE_OP_COMPLEX_ABS = 135,
    SPLICE_OP_HASHTABLE = 136,
    SPLICE_OP_HASHTABLE_FIND = 137,
    SPLICE_OP_HASHTABLE_IMPORT = 138,
    SPLICE_OP_HASHTABLE_SIZE = 139,
    /* keep_dims */
    SPLICE_OP_REDUCE_ALL = 140,
    /* padding, stride_w, stride_h, stride_d, dilation_w_factor, dilation_h_factor,
     * dilation_d_factor, fused_activation_function */
    SPLICE_OP_CONV_3D_TRANSPOSE = 141,
    SPLICE_OP_VAR_HANDLE = 142,
    SPLICE_OP_READ_VARIABLE = 143,
    SPLICE_OP_ASSIGN_VARIABLE = 144,
    SPLICE_OP_BROADCAST_ARGS = 145,
    /* seed, seed2 */
    SPLICE_OP_RANDOM_STANDARD_NORMAL = 146,
    SPLICE_OP_BUCKETIZE = 147,
    /* seed, seed2 */
    SPLICE_OP_RANDOM_UNIFORM = 148,
    /* seed, seed2 */
    SPLICE_OP_MULTINOMIAL = 149,
    /* approximate */
    SPLICE_OP_GELU = 150,
    SPLICE_OP_DYNAMIC_UPDATE_SLICE = 151,
    SPLICE_OP_RELU_0_TO_1 = 152,
    SPLICE_OP_UNSORTED_SEGMENT_PROD = 153,
    SPLICE_OP_UNSORTED_SEGMENT_MAX = 154,
    SPLICE_OP_UNSORTED_SEGMENT_SUM = 155,
    SPLICE_OP_ATAN2 = 156,
    SPLICE_OP_UNSORTED_SEGMENT_MIN = 157,
    SPLICE_OP_SIGN = 158,
    SPLICE_OP_BITCAST = 159,
    SPLICE_OP_BITWISE_XOR = 160,
    SPLICE_OP_RIGHT_SHIFT = 161,
    SPLICE_OP_STABLEHLO_ADD = 163,
    SPLICE_OP_STABLEHLO_MULTIPLY = 165,
    SPLICE_OP_STABLEHLO_MAXIMUM = 166,
    SPLICE_OP_STABLEHLO_AND = 176,
    SPLICE_OP_STABLEHLO_MINIMUM = 181,
    /* update_window_dims (list), inserted_window_dims (list), scatter_dims_to_operand_dims
     * (list), index_vector_dim, reduce_function */
    SPLICE_OP_STABLEHLO_SCATTER = 190,
    /* edge_padding_low (list), edge_padding_high (list), interior_padding (list) */
    SPLICE_OP_STABLEHLO_PAD = 195,
    /* window_dimensions (list), window_strides (list), base_dilations (list), window_dilations
     * (list), padding (list), reduce_function */
    SPLICE_OP_STABLEHLO_REDUCE_WINDOW = 198,
    /* offset_dims (list), collapsed_slice_dims (list), start_index_map (list), slice_sizes
     * (list), index_vector_dim */
    SPLICE_OP_STABLEHLO_GATHER = 201,
    SPLICE_OP_DILATE = 203,
    /* algorithm */
    SPLICE_OP_STABLEHLO_RNG_BIT_GENERATOR = 204,
    /* reduce_function */
    SPLICE_OP_REDUCE_WINDOW = 205,
    /* name (bytes), decomposition_subgraph_index, version */
    SPLICE_OP_STABLEHLO_COMPOSITE = 206,
    SPLICE_OP_STABLEHLO_SHIFT_LEFT = 207,
    SPLICE_OP_STABLEHLO_CASE = 209
};

/* The attribute `padding`. */
enum {
    SPLICE_PADDING_SAME = 0,
    SPLICE_PADDING_VALID = 1
};

/* The attribute `fused_activation_function`. */
enum {
    SPLICE_ACTIVATION_NONE = 0,
    SPLICE_ACTIVATION_RELU = 1,
    SPLICE_ACTIVATION_RELU_N1_TO_1 = 2,
    SPLICE_ACTIVATION_RELU6 = 3,
    SPLICE_ACTIVATION_TANH = 4,
    SPLICE_ACTIVATION_SIGN_BIT = 5
};

/* The attribute `reduce_function`. */
enum {
    SPLICE_REDUCE_REPLACE = 0,
    SPLICE_REDUCE_ADD = 1,
    SPLICE_REDUCE_MUL = 2,
    SPLICE_REDUCE_MINIMUM = 3,
    SPLICE_REDUCE_MAXIMUM = 4,
    SPLICE_REDUCE_ALL = 5,
    SPLICE_REDUCE_ANY = 6
};

/* The attribute `algorithm`. The default is Philox. */
enum {
    SPLICE_RNG_DEFAULT = 0,
    SPLICE_RNG_PHILOX = 1,
    SPLICE_RNG_THREEFRY = 2
};
/* clang-format on */

#endif
