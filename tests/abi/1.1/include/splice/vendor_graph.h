/* The graph interface: several executables joined into one, with intermediates that stay on the
 * device. Used on devices with SPLICE_CAN_CHAIN. */
#ifndef SPLICE_VENDOR_GRAPH_H
#define SPLICE_VENDOR_GRAPH_H

#include "splice/vendor_dispatch.h"

SPLICE_BEGIN_DECLS

/* One call of an entry point. Each port names an edge, by its index in SpliceChain.edges. */
typedef struct SpliceChainNode {
    uint32_t struct_size;
    uint32_t entry_point;
    SpliceVendorExecutable *executable;
    const uint32_t *inputs;
    const uint32_t *outputs;
    const uint32_t *states;
} SpliceChainNode;

typedef struct SpliceChain {
    uint32_t struct_size;
    uint32_t must_understand;
    const SpliceChainNode *const *nodes; /* In an order that can be executed. */
    const SpliceTensor *const *edges;
    /* The edges that become ports of the chain. The vendor stores all other edges internally. */
    const uint32_t *inputs;
    const uint32_t *outputs;
    const uint32_t *states;
    uint32_t node_count;
    uint32_t edge_count;
    uint32_t input_count;
    uint32_t output_count;
    uint32_t state_count;
    uint32_t reserved;
} SpliceChain;

typedef struct SpliceGraphInterface {
    uint32_t struct_size;

    /* Makes an executable with one entry point that gives the same results as running the nodes one
     * by one. It is used and unloaded like any other, and the nodes' executables outlive it. After
     * SPLICE_UNSUPPORTED the host runs the nodes itself. [control] */
    SpliceStatus (*ChainCreate)(SpliceVendorDevice *device, const SpliceChain *chain,
                                SpliceVendorExecutable **executable, SpliceError *error);
} SpliceGraphInterface;

SPLICE_END_DECLS
#endif
