"""Works out which entries a `.splice` file gets from the arguments of `Model.save`."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from splice.errors import InputError
from splice.ir.graph import Shape
from splice.runtime.plans import EntryRequest, PlanSource
from splice.support import arguments

ShapeLists: TypeAlias = Mapping[str, Sequence[Sequence[int]]]


def entries_for(
    source: PlanSource,
    own: tuple[str | None, Sequence[Shape]],
    signatures: Sequence[str] | None,
    input_shapes: ShapeLists | None,
) -> list[EntryRequest]:
    """`own` is the signature of the model that is being saved, with the shapes of its inputs."""
    keys = [own[0]] if signatures is None else arguments.strings("signatures", signatures)
    if not keys:
        raise InputError("the list of signatures is empty; leave it out to save them all")
    lists = arguments.by_name("input_shapes", input_shapes, "{'ids': [(1, 32), (1, 128)]}")
    count = common_length(lists)
    entries: list[EntryRequest] = []
    unused = set(lists)
    for key in keys:
        indices = source.input_indices(key)
        names = [name for name in lists if name in indices]
        unused.difference_update(names)
        kept = dict(enumerate(own[1])) if key == own[0] else {}
        for number in range(count):
            chosen = {
                indices[n]: arguments.shape(n, lists[n][number % len(lists[n])]) for n in names
            }
            # The source completes `chosen`, so that axes of one name can follow each other.
            entries.append((key, chosen or kept))
    if unused:
        raise InputError(f"input_shapes names '{min(unused)}', and no saved signature has it")
    return entries


def common_length(lists: ShapeLists) -> int:
    if not all(isinstance(shapes, Sequence) and shapes for shapes in lists.values()):
        raise InputError("input_shapes must give each input a list of one or more shapes")
    lengths = {len(shapes) for shapes in lists.values()} - {1}
    if len(lengths) > 1:
        counts = ", ".join(f"{len(shapes)} for '{name}'" for name, shapes in lists.items())
        raise InputError(
            f"inputs need one shape or the same number of shapes, and there are {counts}"
        )
    return max(lengths, default=1)
