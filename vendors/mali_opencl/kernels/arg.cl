/* ARG_MAX and ARG_MIN. Ties go to the lowest index, and a NaN beats any number. team.cl describes
 * the feature TEAM. */
#include "team.cl"

INLINE bool beats(const MaliArg *p, Value a, Value b) {
#if IS_REAL(FIRST)
    if (isnan(a) || isnan(b)) {
        return !isnan(b);
    }
#endif
    return p->smallest ? a < b : a > b;
}

KERNEL(arg, MaliArg) {
    const uint outer = id / p->stride;
    const int start = id + outer * (p->length - 1) * p->stride;
    int position = 0;
    Value best = READ(FIRST, first, start);
    for (uint i = MEMBER; i < p->length; i += TEAM_SIZE) {
        const Value next = READ(FIRST, first, start + i * p->stride);
        if (beats(p, next, best)) {
            best = next;
            position = i;
        }
    }
#if TEAM
    share(shared, position);
#pragma nounroll
    for (int other = 0; other < TEAM_SIZE; other++) {
        const int i = shared[other].x;
        const Value next = READ(FIRST, first, start + i * p->stride);
        if (beats(p, next, best) || (i < position && !beats(p, best, next))) {
            best = next;
            position = i;
        }
    }
#endif
    if (MEMBER == 0) {
        *ADDRESS(RESULT, result, id) = position;
    }
}
