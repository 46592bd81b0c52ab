"""Small models with branches, loops and variables."""

import numpy as np

from tests.support.stored import model_of, sketch

COUNT, VECTOR = ((1,), np.int32), ((3,), np.float32)


def _less(g, i, n, _):
    return [g.operator("LESS", [i, n], bool)]


def _loop(g, limit, x):
    values = [g.number([0]), limit, x]
    results = g.call("WHILE", values, values, cond_subgraph_index=1, body_subgraph_index=2)
    return [results[0], results[2]]


def _looping(body, trips):
    if trips is None:
        main = sketch([VECTOR, COUNT], lambda g, x, n: _loop(g, n, x))
    else:
        main = sketch([VECTOR], lambda g, x: _loop(g, g.number([trips]), x))
    return model_of(
        main, sketch([COUNT, COUNT, VECTOR], _less), sketch([COUNT, COUNT, VECTOR], body)
    )


def counting_loop(trips=None):
    """x += 0.5, `trips` times, or as many times as a second input says."""

    def body(g, i, n, x):
        return [
            g.operator("ADD", [i, g.number([1])]),
            n,
            g.operator("ADD", [x, g.number(0.5, np.float32)]),
        ]

    return _looping(body, trips)


def growing_loop(trips=None):
    """Appends the counter to x on each trip."""

    def body(g, i, n, x):
        longer = g.operator("CONCATENATION", [x, g.operator("CAST", [i], np.float32)])
        return [g.operator("ADD", [i, g.number([1])]), n, longer]

    return _looping(body, trips)


def branch(otherwise=lambda _, x, __: [x], known=None):
    """x * weights if the first of x is positive, or if `known` says so."""

    def main(g, x):
        first = g.operator("GATHER", [x, g.number([0])])
        flag = (
            g.operator("GREATER", [first, g.number([0], np.float32)], bool)
            if known is None
            else g.number([known], bool)
        )
        weights = g.number([2, 3, 4], np.float32)
        return g.call("IF", [flag, x, weights], [x], then_subgraph_index=1, else_subgraph_index=2)

    then = sketch([VECTOR, VECTOR], lambda g, x, weights: [g.operator("MUL", [x, weights])])
    return model_of(sketch([VECTOR], main), then, sketch([VECTOR, VECTOR], otherwise))


def accumulator():
    """total starts at 100. Each run gives the old total, adds x to it, and gives the new one."""

    def main(g, x):
        g.raw("CALL_ONCE", (), init_subgraph_index=1)
        old = g.declared("READ_VARIABLE", [g.variable("total")], (3,))
        g.raw("ASSIGN_VARIABLE", [g.variable("total"), g.operator("ADD", [old, x])])
        return [old, g.declared("READ_VARIABLE", [g.variable("total")], (3,))]

    def initialise(g):
        g.raw("ASSIGN_VARIABLE", [g.variable("total"), g.number([100] * 3, np.float32)])
        return []

    return model_of(sketch([VECTOR], main), sketch([], initialise))
