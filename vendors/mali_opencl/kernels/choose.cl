/* SELECT: takes the first operand where the third is true, and the second elsewhere. walk.cl
 * describes the feature ND. */
#include "walk.cl"

KERNEL(choose, MaliWalk) {
    const Run run = run_of(p, id);
    const Values a = to_values(LOAD_FIRST(run)), b = to_values(LOAD_SECOND(run));
    STORE_RUN(run, to_values(LOAD_THIRD(run)) != (Value)0 ? a : b);
}
