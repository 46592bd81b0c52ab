/* Builds a CpuMicrokernels table from one instruction set's vector primitives. The loops are the
 * same everywhere; each including file is compiled with its own flags, and first defines:
 *
 * ISA, TABLE              Its name as a string, and the table's symbol.
 * Q8_ROWS, F32_ROWS       The rows of each GEMM tile, up to 6.
 * GEMM_VECTORS            The tile's columns, in vectors: 1 or 2.
 * DEPTH_STEP, DEPTH_INNER As in CpuGemmKernel.
 * Ints, Floats            Vectors of CPU_LANES elements, with the ints_* and floats_* functions.
 * Scaler                  kit_rescale for a vector: scaler_make, scale_any, scale_rectified.
 * Narrower                The rest of kit_finish, for two vectors: narrower_make, narrow.
 * GemmInput, GemmRow, GemmWeights  One depth step: gemm_row, gemm_weights, gemm_multiply.
 * Pair                    Sums for CPU_DEPTHWISE_BLOCK channels: pair_zero, pair_multiply,
 *                         pair_split, pair_slot.
 */
#include "cpu/microkernels/finish.inc"

#include "cpu/microkernels/depthwise.inc"
#include "cpu/microkernels/elementwise.inc"
#include "cpu/microkernels/gemm.inc"

#define QUOTE(text) #text
#define TILE(rows, vectors) QUOTE(rows) "x" QUOTE(vectors) "v"

const CpuMicrokernels TABLE = {
    .isa = ISA,
    .gemm_q8 = {"q8_gemm_" TILE(Q8_ROWS, GEMM_VECTORS) "_" ISA, Q8_ROWS, GEMM_COLUMNS, DEPTH_STEP,
                DEPTH_INNER, sizeof(GemmInput), gemm_q8},
    .gemm_f32 = {"f32_gemm_" TILE(F32_ROWS, GEMM_VECTORS) "_" ISA, F32_ROWS, GEMM_COLUMNS, 1, 1,
                 sizeof(float), gemm_f32},
    .depthwise_q8 = {"q8_depthwise_" ISA, pair_slot, depthwise_q8},
    .depthwise_f32 = {"f32_depthwise_" ISA, plain_slot, depthwise_f32},
    .gemm_input = gemm_input,
    .flip = flip_bytes,
    .sum = sum_bytes,
    .add_q8 = add_q8,
    .add_f32 = add_f32,
    .requantize = requantize,
    .sum_q8 = sum_q8,
    .max_q8 = max_q8,
    .sum_f32 = sum_f32,
    .max_f32 = max_f32,
};
