/* Work in flight. Each submission holds the registrations and events that it was given, in a list
 * on its device context. Signalling an event frees nothing: finished submissions are collected by
 * later calls of the application's, so a vendor's thread never needs the control lock. */
#ifndef SPLICE_CORE_SUBMISSION_H
#define SPLICE_CORE_SUBMISSION_H

#include "objects.h"

/* Frees the device's submissions that have finished. */
void submissions_collect(SpliceDeviceContext *device);

/* Waits until none of the context's submissions is in flight. */
void submissions_drain(SpliceInvocationContext *invocation);

/* Does that, then waits for the attached input events, uses them up and gives their outcome. */
SpliceStatus submissions_catch_up(SpliceInvocationContext *invocation, SpliceError *error);

/* Drains the context, and frees all that submitting added to it. */
void submissions_end(SpliceInvocationContext *invocation);

#endif
