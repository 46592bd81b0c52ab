/* Lets a team of work items share the steps of one long reduction. Without the feature TEAM, the
 * team is one work item. */
#include "common.cl"

#if TEAM

#define TEAM_SIZE MALI_TEAM
#define MEMBER ((int)get_local_id(0))

INLINE void share(local int4 *shared, int4 own) {
    barrier(CLK_LOCAL_MEM_FENCE); /* The team may still be reading what it last shared. */
    shared[MEMBER] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Replaces each member's `values` with the combination of all of theirs. */
#define COMBINE_TEAM(values, combine)                                                              \
    do {                                                                                           \
        share(shared, as_int4(values));                                                            \
        values = as_values(shared[0]);                                                             \
        _Pragma("nounroll") for (int other = 1; other < TEAM_SIZE; other++) {                      \
            values = combine(values, as_values(shared[other]));                                    \
        }                                                                                          \
    } while (0)

#else

#define TEAM_SIZE 1
#define MEMBER 0
#define COMBINE_TEAM(values, combine)

#endif

/* Replaces each lane with the combination of all four. */
#define COMBINE_LANES(values, combine)                                                             \
    do {                                                                                           \
        values = combine(values, values.zwxy);                                                     \
        values = combine(values, values.yxwz);                                                     \
    } while (0)

/* Visits this member's vectors of a row. */
#define FOR_EACH_VECTOR(at, length)                                                                \
    for (uint at = MEMBER * MALI_LANES; at < (length); at += TEAM_SIZE * MALI_LANES)

INLINE Values sum_of(Values a, Values b) {
#if IS_REAL(FIRST)
    return a + b;
#else
    return WRAPPED(a, +, b);
#endif
}
