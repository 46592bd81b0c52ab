/* What differs between the four kinds of port. */
#ifndef SPLICE_CORE_PORTS_H
#define SPLICE_CORE_PORTS_H

#include "objects.h"

typedef struct PortFunctions {
    SpliceRequirementsFunction requirements;
    SpliceAttachFunction attach;
    SpliceDetachFunction detach;
} PortFunctions;

static inline PortFunctions port_functions(const SpliceDispatchInterface *table, PortKind kind) {
    const PortFunctions all[PORT_KINDS] = {
        {table->GetInputRequirements, table->AttachInput, table->DetachInput},
        {table->GetOutputRequirements, table->AttachOutput, table->DetachOutput},
        {table->GetStateRequirements, table->AttachState, table->DetachState},
        {table->GetScratchRequirements, table->AttachScratch, table->DetachScratch},
    };
    return all[kind];
}

static inline const char *port_noun(PortKind kind) {
    static const char *const nouns[PORT_KINDS] = {"input", "output", "state", "scratch"};
    return nouns[kind];
}

static inline SpliceAccess port_access(PortKind kind) {
    return kind == PORT_INPUT    ? SPLICE_READ
           : kind == PORT_OUTPUT ? SPLICE_WRITE
                                 : SPLICE_READ_WRITE;
}

#endif
