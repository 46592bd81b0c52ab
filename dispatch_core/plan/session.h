#ifndef SPLICE_CORE_SESSION_H
#define SPLICE_CORE_SESSION_H

#include "plan/copy.h"
#include "plan/plan.h"

typedef struct SessionStep {
    SpliceInvocationContext *invocation;
    SpliceSession *session; /* For the profiler's callback. */
    bool reports_spans;
} SessionStep;

struct SpliceSession {
    SplicePlan *plan;
    SplicePool pool;
    SessionStep *steps;
    SpliceBuffer **ends; /* The inputs, and then the outputs. */
    Copy *copies;        /* In the order of the steps that they follow. */
    void *arena;
    SpliceSessionInfo info;
    SpliceStepSpanFunction profiler;
    void *profiler_context;
};

/* Gives every port of every step a buffer, and sets `ends`, `copies`, `arena` and `info`. The
 * session holds a reference to each buffer in `ends` and `copies`, even after a failure. */
SpliceStatus session_lay_out(SpliceSession *session, const SpliceSessionOptions *options,
                             SpliceError *error);

#endif
