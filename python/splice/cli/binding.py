"""Binds a model to the inputs that it is timed on."""

from collections.abc import Sequence

import splice
from splice.ir.graph import Array


def bind_values(model: splice.Model, values: Sequence[Array], in_place: bool) -> splice.BoundModel:
    """With `in_place`, an output shares the array of the input that has its name."""
    cache = model.create_cache() if in_place else {}
    if in_place and not cache:
        raise splice.InputError("--in-place needs an output that has the name of an input")
    bound = model.bind(cache, cache)
    for target, value in zip(bound.inputs, values, strict=True):
        target[...] = value
    return bound
