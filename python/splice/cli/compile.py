"""`splice compile`: plan a model now, so that running it later needs no Python."""

import enum
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from splice.cli import options, outputs, report
from splice.errors import InputError
from splice.litert import wrap_plan
from splice.onnxruntime import compile_model
from splice.planning.plan import Plan
from splice.runtime.compiled import image
from splice.runtime.compiled.c_header import c_header, identifier
from splice.runtime.compiled.description import restore
from splice.support.files import write_atomically


class Format(str, enum.Enum):
    SPLICE = "splice"
    C = "c"
    LITERT = "litert"
    ONNXRUNTIME = "onnxruntime"


@options.with_loading
def compile(
    model: options.ModelPath,
    loading: options.Loading,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")],
    form: Annotated[
        Format,
        typer.Option(
            "--format",
            help="A .splice file, a C header that holds one, a .tflite that LiteRT dispatches, or "
            "an .onnx for Splice's provider in ONNX Runtime.",
        ),
    ] = Format.SPLICE,
    signature: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A signature to write. Repeat for more. Default: all."),
    ] = None,
    input_shapes: Annotated[
        list[str] | None,
        typer.Option(
            "--input-shape",
            metavar="NAME=4,96,96,3",
            help="Give an input another shape. Repeat for an input to write several entries.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a model's plans to a file. If anything fails, an existing file is left as it was."""
    outputs.claim(output, loading, [model])
    lists = options.shape_lists(input_shapes)
    # With several signatures, a shape may be meant for any of them, so none is applied at load.
    first_shapes = input_shapes if len(signature or ()) <= 1 else None
    loading = replace(
        loading, signature=signature[0] if signature else None, input_shapes=first_shapes
    )
    if form is Format.ONNXRUNTIME:
        _for_onnxruntime(model, loading, lists, output, as_json)
        return
    with loading.load(model) as loaded:
        # The C and LiteRT formats get only the first graph, unless the options ask for more.
        is_complete = form is Format.SPLICE and not lists
        data = loaded.to_bytes(signature or None, None if is_complete else lists)
    saved = image.unpack(data)
    plans = restore(saved.description, saved.plans)
    if form is Format.C:
        data = c_header(saved, identifier(output.stem)).encode()
    elif form is Format.LITERT:
        if len(plans) > 1:
            raise InputError("--format litert takes one signature, and one shape for each input")
        data = wrap_plan(data, plans[0].inputs, plans[0].outputs, loading.signature)
    write_atomically(output, data)

    stored, vendors = image.spell(saved.settings), _vendors_used(plans)
    left_out = [setting for setting in loading.settings or () if setting not in stored]
    if as_json:
        facts = {
            "output": str(output),
            "format": form.value,
            "bytes": len(data),
            "entries": report.entries_json(plans),
        }
        report.print_json({**facts, "vendors": vendors, "settings": stored, "left_out": left_out})
        return
    report.say(f"Wrote {output}: {report.counted(len(data), 'byte')}")
    if len(plans) > 1:
        report.say_entries(plans)
    _say_needs(vendors, left_out)


def _for_onnxruntime(
    model: Path,
    loading: options.Loading,
    lists: dict[str, list[list[int]]],
    output: Path,
    as_json: bool,
) -> None:
    arguments: dict[str, Any] = loading.arguments | {"input_shapes": lists}
    compiled = compile_model(model, **arguments)
    if not compiled.images:
        raise InputError(f"{model} is compiled already; give the model that it was compiled from")
    write_atomically(output, compiled.data)
    stored = [each for data in compiled.images for each in image.spell(image.unpack(data).settings)]
    left_out = [setting for setting in loading.settings or () if setting not in stored]
    vendors = _vendors_used(compiled.plans)
    if as_json:
        facts = {
            "output": str(output),
            "format": Format.ONNXRUNTIME.value,
            "bytes": len(compiled.data),
        }
        leftovers = list(map(asdict, compiled.leftovers))
        shares = {"contexts": len(compiled.images), "vendors": vendors, "leftovers": leftovers}
        report.print_json({**facts, **shares, "settings": sorted({*stored}), "left_out": left_out})
        return
    contexts = report.counted(len(compiled.images), "EPContext node")
    report.say(f"Wrote {output}: {report.counted(len(compiled.data), 'byte')}, with {contexts}")
    _say_needs(vendors, left_out)
    groups = defaultdict(list)
    for each in compiled.leftovers:
        groups[each.kind, each.reason].append(each)
    rows = [
        (
            report.spans([each.index for each in own]),
            kind,
            report.some_names(e.name for e in own),
            why,
        )
        for (kind, why), own in groups.items()
    ]
    if rows:
        report.table("Left to ONNX Runtime", ("#", "Operator", "Node", "Why"), rows)


def _say_needs(vendors: Sequence[dict[str, Any]], left_out: Sequence[str]) -> None:
    for used in vendors:
        report.say(f"Needs {used['vendor']}: {report.counted(used['operators'], 'operator')}")
    if left_out:
        report.say(f"Not kept in the file; give these where it runs: {', '.join(left_out)}")


def _vendors_used(plans: Sequence[Plan]) -> list[dict[str, Any]]:
    """As `report.vendors_used`, with the operators of all the plans."""
    partitions = tuple(partition for plan in plans for partition in plan.partitions)
    return report.vendors_used(replace(plans[0], partitions=partitions))
