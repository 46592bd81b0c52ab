/* A view that is loaded on the device, with its ports bound to TFLite's tensors. */
#ifndef SPLICE_BRIDGES_TFLITE_PROGRAM_H
#define SPLICE_BRIDGES_TFLITE_PROGRAM_H

#include "bridges/tflite/delegate.h"

typedef struct Program Program;

/* The program's memory comes from the view's pool. Unload it before that is freed, even if this
 * fails. */
SpliceStatus program_load(const Delegate *delegate, const View *view, Program **program,
                          SpliceError *error);

/* Does not use the delegate, which a garbage collector may have destroyed first. Ignores NULL. */
void program_unload(Program *self);

/* Runs on the tensors' own memory where it meets the vendor's requirements, and copies where not.
 */
SpliceStatus program_run(Program *self, const TflContext *context, SpliceError *error);

#endif
