"""`splice run`: one inference on files."""

import os
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import splice
from splice.cli import options, report
from splice.cli.inputs import read_inputs
from splice.cli.labels import read_labels
from splice.cli.pictures import PixelScaling
from splice.cli.quantize import dequantize
from splice.graph.ir import Array

_MOST_VALUES_IN_JSON = 10_000


@options.with_loading
def run(
    model: options.ModelPath,
    loading: options.Loading,
    inputs: options.Inputs = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Class names, one on each line.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many classes to print.")] = 5,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the outputs as .npy or .npz."),
    ] = None,
    pixels: options.Pixels = PixelScaling.AUTO,
    as_json: options.Json = False,
) -> None:
    """Run a model once on array files or pictures, and print or save its outputs."""
    names = read_labels(labels) if labels else None
    with loading.load(model) as loaded:
        given = read_inputs(loaded.inputs, inputs or (), pixels)
        results = loaded.run(*(entry.array for entry in given))
    if output:
        _save(output, loaded.outputs, results)
    classes = _top_classes(loaded.outputs, results, names, top) if names is not None else []

    if as_json:
        report.print_json(
            {
                "model": str(model),
                "vendors": report.vendors_used(loaded.plan),
                "inputs": [
                    {**report.port_json(port), "source": entry.source, "steps": entry.steps}
                    for port, entry in zip(loaded.inputs, given, strict=True)
                ],
                "outputs": [
                    {
                        **report.port_json(port),
                        "values": array.tolist() if array.size <= _MOST_VALUES_IN_JSON else None,
                    }
                    for port, array in zip(loaded.outputs, results, strict=True)
                ],
                "top": classes,
            }
        )
        return
    for best in classes:
        row = f"[{best['row']}] " if classes[-1]["row"] else ""
        report.say(f"{row}{best['score']:8.4f}  {best['label']} (class {best['class']})", "bold")
    for port, array in zip(loaded.outputs, results, strict=True) if not classes else ():
        scaled = "" if port.scale is None else ", dequantised"
        report.say(f"Output '{port.name}': {port}{scaled}", "bold")
        report.say(
            np.array2string(dequantize(array, port), threshold=64, precision=6, suppress_small=True)
        )
    report.say()
    for port, entry in zip(loaded.inputs, given, strict=True):
        report.say(
            f"Input '{port.name}' from {entry.source}: {'; '.join(entry.steps) or 'used as it is'}"
        )
    report.say_vendors(loaded.plan)
    if output:
        report.say(f"Saved {output}")


def _top_classes(
    ports: Sequence[splice.TensorInfo],
    results: Sequence[Array],
    names: Mapping[int, str],
    count: int,
) -> list[dict[str, Any]]:
    """The best classes in each row of the first output that has a score for each label."""
    width = max(names, default=-1) + 1
    scored = [
        (p, a) for p, a in zip(ports, results, strict=True) if p.shape and a.dtype.kind in "fiu"
    ]
    found = [(port, array) for port, array in scored if port.shape[-1] == width]
    if not found:
        shapes = ", ".join(str(port.shape) for port in ports)
        hint = ""
        if any(abs(port.shape[-1] - width) == 1 for port, _ in scored):
            hint = "; check for a heading, a 'background' class, or indices that start from 1"
        raise splice.InputError(
            f"there are {width} labels, and no output has that many scores: {shapes}{hint}"
        )
    port, array = found[0]
    return [
        {
            "row": row,
            "class": int(index),
            "label": names.get(int(index), "?"),
            "score": float(scores[index]),
        }
        for row, scores in enumerate(dequantize(array, port).astype(np.float64).reshape(-1, width))
        for index in np.argsort(-scores, kind="stable")[:count]
    ]


def _save(path: Path, ports: Sequence[splice.TensorInfo], results: Sequence[Array]) -> None:
    """Writes beside `path` and then renames, so that a failure leaves an existing file whole."""
    if path.suffix != ".npz" and (path.suffix != ".npy" or len(results) != 1):
        allowed = (
            ".npy or .npz" if len(results) == 1 else f".npz, since there are {len(results)} outputs"
        )
        raise splice.InputError(f"--output {path} must end in {allowed}")
    names = [port.name for port in ports]
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            if path.suffix == ".npy":
                np.save(draft, results[0])
            else:
                with zipfile.ZipFile(draft, "w") as archive:
                    for index, (name, array) in enumerate(zip(names, results, strict=True)):
                        key = name if name and names.count(name) == 1 else f"{name}#{index}"
                        with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                            np.save(member, array)
            draft.replace(path)
    except OSError as cause:
        raise splice.InputError(f"cannot write {path}: {os.strerror(cause.errno or 0)}") from None
