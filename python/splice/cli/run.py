"""`splice run`: one inference on files."""

import io
import zipfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import splice
from splice.cli import options, outputs, report
from splice.cli.detections import Detector, print_detections
from splice.cli.embedded_labels import Labels, embedded_labels, holds_scores
from splice.cli.inputs import Input, read_inputs
from splice.cli.labels import read_labels
from splice.cli.pictures import PixelScaling
from splice.cli.quantize import dequantize
from splice.ir.graph import Array
from splice.support.files import is_stream, write_atomically
from splice.tools.reports.ports import MAX_GROUPS, fold_ports

_MAX_VALUES_IN_JSON = 10_000
_MAX_LABELLED_ROWS = 100


@options.with_loading
def run(
    model: options.ModelPath,
    loading: options.Loading,
    inputs: options.Inputs = None,
    random: Annotated[
        bool,
        typer.Option("--random", help="Fill the inputs that are not given with random values."),
    ] = False,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Class names, one on each line. Default: the model's own."
        ),
    ] = None,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many classes or boxes to print.")
    ] = 5,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the outputs as .npy or .npz."),
    ] = None,
    pixels: options.Pixels = PixelScaling.AUTO,
    as_json: options.Json = False,
) -> None:
    """Run a model once on array files or pictures, and print or save its outputs."""
    if output:
        sources = *outputs.input_files(inputs), *([labels] if labels else [])
        outputs.claim(output, loading, [model], sources)
    with loading.load(model) as loaded:
        detector = Detector.of(loaded)
        chosen = _given_labels(labels, loaded.outputs, detector) if labels else None
        given = read_inputs(
            loaded.inputs, inputs or (), pixels, loaded.plan.signature_inputs, random
        )
        results = loaded.run(*(entry.array for entry in given))
        ports = [replace(p, shape=x.shape) for p, x in zip(loaded.outputs, results, strict=True)]
        input_ports = [
            replace(p, shape=x.array.shape) for p, x in zip(loaded.inputs, given, strict=True)
        ]
        labelled = chosen or _own_labels(loaded, results)
    if output:
        _save(output, loaded.outputs, results)
    classes = [
        {"output": loaded.outputs[index].name, **best}
        for index, each in labelled.items()
        if not each.of_values
        for best in _top_classes(dequantize(results[index], loaded.outputs[index]), each, top)
    ]
    detections = _detections(detector, results, labelled, given) if detector else None

    if as_json:
        report.print_json(
            {
                "model": str(model),
                "vendors": report.vendors_used(loaded.plan),
                "inputs": [
                    {**report.port_json(port), "source": entry.source, "steps": entry.steps}
                    for port, entry in zip(input_ports, given, strict=True)
                ],
                "outputs": [
                    {
                        **report.port_json(port),
                        "values": array.tolist() if array.size <= _MAX_VALUES_IN_JSON else None,
                        "labels": _value_labels(dequantize(array, port), labelled.get(index)),
                    }
                    for index, (port, array) in enumerate(zip(ports, results, strict=True))
                ],
                "top": classes,
                "detections": detections,
            }
        )
        return
    _print_classes(classes)
    if detections is not None:
        print_detections(detections, top)
    if not chosen:
        printed = {index for index, each in labelled.items() if not each.of_values}
        _print_outputs(
            ports, results, labelled, printed | (detector.outputs if detector else set())
        )
    report.say()
    _print_inputs(input_ports, given)
    report.say_vendors(loaded.plan)
    if output:
        report.say(f"Saved {output}")


def _given_labels(
    path: Path, ports: Sequence[splice.TensorInfo], detector: Detector | None
) -> dict[int, Labels]:
    """Reads a label file. It names a detector's classes, or else the first output that has one
    score for each label.
    """
    if detector:
        return {detector.classes: Labels(detector.read_labels(path), of_values=True)}
    widths = {index: port.shape[-1] for index, port in enumerate(ports) if holds_scores(port)}
    names = read_labels(path, widths.values())
    width = max(names) + 1
    for index in widths:
        if widths[index] == width:
            return {index: Labels(names)}
    shapes = ", ".join(str(port.shape) for port in ports)
    hint = ""
    if any(abs(other - width) == 1 for other in widths.values()):
        hint = "; check for a heading, a 'background' class, or indices that start from 1"
    raise splice.InputError(
        f"there are {width} labels, and no output has that many scores: {shapes}{hint}"
    )


def _own_labels(model: splice.Model, results: Sequence[Array]) -> dict[int, Labels]:
    """The model's embedded labels. It skips an output with too many rows to name, such as one for
    each pixel.
    """
    positions = {port.name: index for index, port in enumerate(model.outputs)}
    in_graph_order = positions != model.plan.signature_outputs
    found = embedded_labels(model.metadata, model.outputs, in_graph_order)
    return {
        index: labels
        for index, labels in found.items()
        if results[index].size
        <= _MAX_LABELLED_ROWS * (1 if labels.of_values else len(labels.names))
    }


def _top_classes(scores: Array, labels: Labels, count: int) -> list[dict[str, Any]]:
    """The top classes in each row."""
    return [
        {
            "row": number,
            "class": int(index),
            "label": labels.names.get(int(index), "?"),
            "score": float(row[index]),
        }
        for number, row in enumerate(scores.astype(np.float64).reshape(-1, scores.shape[-1]))
        for index in np.argsort(-row, kind="stable")[:count]
    ]


def _detections(
    detector: Detector,
    results: Sequence[Array],
    labelled: Mapping[int, Labels],
    given: Sequence[Input],
) -> list[dict[str, Any]]:
    labels = labelled.get(detector.classes)
    sizes = [entry.picture_size for entry in given if entry.picture_size]
    return detector.found(
        results, labels.names if labels else {}, sizes[0] if len(sizes) == 1 else None
    )


def _value_labels(values: Array, labels: Labels | None) -> list[str] | None:
    if labels is None or not labels.of_values:
        return None
    return [labels.names.get(value, "?") for value in values.ravel().tolist()]


def _print_classes(classes: Sequence[Mapping[str, Any]]) -> None:
    groups = [(name, list(own)) for name, own in groupby(classes, lambda best: best["output"])]
    for name, own in groups:
        if len(groups) > 1:
            report.say(f"Output '{name}'")
        for best in own:
            row = f"[{best['row']}] " if own[-1]["row"] else ""
            report.say(
                f"{row}{best['score']:8.4f}  {best['label']} (class {best['class']})", "bold"
            )


def _print_outputs(
    ports: Sequence[splice.TensorInfo],
    results: Sequence[Array],
    labelled: Mapping[int, Labels],
    printed: Collection[int],
) -> None:
    """Prints the outputs, except those that were already `printed` as classes or boxes."""
    for group in fold_ports(ports):
        if len(group.members) > 1:
            report.say(f"{report.port_line('Output', ports, group)}; --output saves them", "bold")
            continue
        (index,) = group.members
        if index in printed:
            continue
        port, labels = ports[index], labelled.get(index)
        scaled = "" if port.scale is None else ", dequantised"
        report.say(f"Output '{port.name}': {port}{scaled}", "bold")
        values = dequantize(results[index], port)
        text = np.array2string(values, threshold=64, precision=6, suppress_small=True)
        report.say_lines(text.splitlines())
        if names := _value_labels(values, labels):
            report.say(f"Labels: {', '.join(names)}")


def _print_inputs(ports: Sequence[splice.TensorInfo], given: Sequence[Input]) -> None:
    """In a long list, only the inputs that were converted have a line each."""
    is_long = len(ports) > MAX_GROUPS
    plain: Counter[str] = Counter()
    for port, entry in zip(ports, given, strict=True):
        if is_long and not entry.steps:
            plain[entry.source.removesuffix(f"[{port.name}]")] += 1
        else:
            steps = "; ".join(entry.steps) or "used as it is"
            report.say(f"Input '{port.name}' from {entry.source}: {steps}")
    for source, count in plain.items():
        report.say(f"{report.counted(count, 'input')} from {source}, with no conversion")


def _save(path: Path, ports: Sequence[splice.TensorInfo], results: Sequence[Array]) -> None:
    fitting = (".npy", ".npz") if len(results) == 1 else (".npz",)
    suffix = path.suffix or (fitting[0] if is_stream(path) else "")
    if suffix not in fitting:
        reason = "" if len(results) == 1 else f", since there are {len(results)} outputs"
        raise splice.InputError(f"--output {path} must end in {' or '.join(fitting)}{reason}")
    names, file = [port.name for port in ports], io.BytesIO()
    if suffix == ".npy":
        np.save(file, results[0])
    else:
        with zipfile.ZipFile(file, "w") as archive:
            for index, (name, array) in enumerate(zip(names, results, strict=True)):
                key = name if name and names.count(name) == 1 else f"{name}#{index}"
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    write_atomically(path, file.getvalue())
