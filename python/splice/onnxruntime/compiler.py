"""Splits an ONNX model between Splice and ONNX Runtime, and compiles Splice's share.

A **region** is a group of nodes that becomes one `EPContext` node. Each region is cut out as a
model of its own and loaded. Any of its nodes that the named vendors then decline go to ONNX
Runtime, and the rest are grouped again.

A node that constants and shapes decide is in no region. Each side that needs it has a copy.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import onnx

from splice.errors import InputError, ModelError, UnsupportedError
from splice.importers.onnx.importer import is_onnx
from splice.importers.onnx.nodes import Node, describe
from splice.importers.onnx.reader import parse, read_model
from splice.ir.graph import Shape
from splice.loading import load
from splice.loading.source import Source, folder_of, read_bytes
from splice.onnxruntime import PROVIDER, Compiled, Leftover, protos
from splice.onnxruntime.declined import declined_nodes
from splice.onnxruntime.survey import Survey, Surveyor
from splice.planning.hooks import NativeHooks
from splice.planning.hosting import Hosting
from splice.planning.partition import partition
from splice.planning.plan import Plan
from splice.planning.vendors import Vendors, discover
from splice.runtime.compiled.entries import common_length
from splice.support import arguments

_MAX_LISTED = 8


@dataclass(frozen=True)
class _Region:
    nodes: tuple[Node, ...]  # In running order, with the resolved nodes that they need.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class _Outcome:
    declined: dict[Node, str]
    plan: Plan
    image: bytes


def compile_for_provider(
    source: Source,
    vendors: Sequence[str] | None,
    input_shapes: Mapping[str, Any] | None,
    strict: bool,
    options: Mapping[str, Any],
) -> Compiled:
    data = read_bytes(source)
    if not is_onnx(data):
        raise InputError("only an ONNX model can be compiled for ONNX Runtime")
    proto = parse(data)
    protos.embed_external_data(proto, folder_of(source))
    if any(each.s == PROVIDER.encode() for node in proto.graph.node for each in node.attribute):
        return Compiled(proto.SerializeToString(), (), (), ())
    names = None if vendors is None else arguments.strings("vendors", vendors)
    return _Compiler(proto, names, input_shapes, strict, options).compile()


def _shape_sets(wanted: Mapping[str, Any] | None, inputs: Sequence[str]) -> list[dict[str, Shape]]:
    def is_one(value: Any) -> bool:
        return not isinstance(value, Iterable) or all(isinstance(each, Integral) for each in value)

    given = arguments.by_name("input_shapes", wanted, "{'ids': [(1, 32), (1, 128)]}")
    lists = {name: [value] if is_one(value) else value for name, value in given.items()}
    sets = [{k: v[i % len(v)] for k, v in lists.items()} for i in range(common_length(lists))]
    indices = {name: index for index, name in enumerate(inputs)}
    return [
        {inputs[i]: s for i, s in arguments.input_shapes(each, indices).items()} for each in sets
    ]


class _Compiler:
    def __init__(
        self,
        proto: onnx.ModelProto,
        vendors: Sequence[str] | None,
        input_shapes: Mapping[str, Any] | None,
        strict: bool,
        options: Mapping[str, Any],
    ) -> None:
        self._proto, self._vendors, self._strict, self._options = proto, vendors, strict, options
        self._body = read_model(proto, None).graph
        self._writers = self._body.producers()
        self._order = {node: place for place, node in enumerate(self._body.nodes)}
        self._surveys = self._survey(_shape_sets(input_shapes, self._body.inputs))
        self._left = {node: why for each in self._surveys for node, why in each.refusals.items()}
        self._copied: dict[Node, str] = {}
        self._resolved = set.intersection(*(each.resolved for each in self._surveys))
        needed = self._body.needed()
        self._nodes = [n for n in self._body.nodes if n in needed and n not in self._resolved]

    def _survey(self, sets: Sequence[Mapping[str, Shape]]) -> list[Survey]:
        hooks = NativeHooks(Vendors(discover([], Hosting()), 1, {}))
        surveyor = Surveyor(self._proto, self._body, hooks)
        try:
            return [surveyor.survey(each) for each in sets]
        except ModelError as cause:
            declared = (
                self._body.declared[name] for name in self._body.inputs if name not in sets[0]
            )
            guessed = [f"'{t.name}'" for t in declared if min(t.shape_signature, default=0) < 0]
            advice = f"; give a shape for {', '.join(guessed)}" if guessed else ""
            raise ModelError(f"{str(cause).partition(': ')[2]}{advice}") from None

    def compile(self) -> Compiled:
        outcomes: dict[_Region, _Outcome] = {}
        while True:
            steps = self._steps()
            regions = [each for each in steps if isinstance(each, _Region)]
            if alone := [n for r in regions if not r.inputs for n in r.nodes if n in self._nodes]:
                self._left.update(dict.fromkeys(alone, "an EPContext node must have an input"))
                continue
            if not regions or (self._strict and self._left):
                raise UnsupportedError(self._refusal(bool(regions)))
            outcomes = {each: outcomes.get(each) or self._compile(each) for each in regions}
            if not (
                declined := {n: why for o in outcomes.values() for n, why in o.declined.items()}
            ):
                break
            self._decline(declined)
        images = [each.image for each in outcomes.values()]
        plans = [each.plan for each in outcomes.values()]
        return Compiled(self._assemble(steps, outcomes), images, plans, self._leftovers())

    def _decline(self, nodes: Mapping[Node, str]) -> None:
        """A `DequantizeLinear` may also feed layers that a vendor takes as integers. So each side
        gets a copy of it, and the integers cross between them.
        """
        copies = {node: why for node, why in nodes.items() if node.kind == "DequantizeLinear"}
        self._left.update({node: why for node, why in nodes.items() if node not in copies})
        self._copied.update(copies)
        self._resolved.update(copies)
        self._nodes = [node for node in self._nodes if node not in copies]

    def _leftovers(self) -> list[Leftover]:
        reasons, kept = self._left | self._copied, self._closure(self._left, self._body.outputs)
        found = (Leftover(n.index, n.kind, n.name, reasons[n]) for n in kept if n in reasons)
        return sorted(found, key=lambda each: each.index)

    def _refusal(self, has_share: bool) -> str:
        kinds = {(node.kind, why): node for node, why in reversed(self._left.items())}
        lines = [f"\n  {describe(node)}: {why}" for (_, why), node in reversed(kinds.items())]
        lead = (
            "strict is on, and ONNX Runtime would run"
            if has_share
            else "no node is left for Splice"
        )
        return f"{lead}:{''.join(lines[:_MAX_LISTED])}" if lines else lead

    def _closure(self, nodes: Iterable[Node], names: Iterable[str] = ()) -> list[Node]:
        """These nodes, and the constant and resolved ones that they or the `names` need."""
        found = set(nodes)
        waiting = [*names, *(name for node in found for name in node.reads)]
        while waiting:
            writer = self._writers.get(name := waiting.pop())
            is_copied = writer in self._resolved or name in self._body.constants
            if writer and is_copied and writer not in found:
                found.add(writer)
                waiting += writer.reads
        return sorted(found, key=self._order.__getitem__)

    def _steps(self) -> list["_Region | Node"]:
        """The regions and the nodes that are left, in an order that can run."""
        places = {node: place for place, node in enumerate(self._nodes)}
        earlier: dict[Node, set[int]] = {}
        for node in self._body.nodes:
            writers = [self._writers[name] for name in node.reads if name in self._writers]
            earlier[node] = set().union(
                *({places[w]} if w in places else earlier[w] for w in writers)
            )
        owners = [node in self._left for node in self._nodes]
        groups = [
            [self._nodes[place] for place in group]
            for group in partition([earlier[node] for node in self._nodes], owners)
        ]
        closures = [self._closure(group) for group in groups]
        readers = defaultdict(set)
        for number, nodes in enumerate((*closures, self._closure((), self._body.outputs))):
            for name in (each for node in nodes for each in node.reads):
                readers[name].add(number)
        steps: list[_Region | Node] = []
        for number, (group, nodes) in enumerate(zip(groups, closures, strict=True)):
            if group[0] in self._left:
                steps += group
                continue
            made = {name for node in nodes for name in node.outputs}
            read = dict.fromkeys(name for node in nodes for name in node.reads)
            inputs = [
                each for each in read if each not in made and each not in self._body.constants
            ]
            own = (name for node in group for name in node.outputs if name)
            outputs = [
                each for each in own if readers[each] - {number} or each in self._body.outputs
            ]
            steps.append(_Region(tuple(nodes), tuple(inputs), tuple(outputs)))
        return steps

    def _ports(self, names: Iterable[str]) -> list[onnx.ValueInfoProto]:
        return [protos.port(name, [each.tensors[name] for each in self._surveys]) for name in names]

    def _protos(self, nodes: Iterable[Node]) -> list[onnx.NodeProto]:
        return [self._proto.graph.node[node.index] for node in nodes]

    def _compile(self, region: _Region) -> _Outcome:
        reads = [name for node in region.nodes for name in node.reads]
        ports = self._ports(region.inputs), self._ports(region.outputs)
        data = protos.serialized(self._proto, self._protos(region.nodes), reads, *ports)
        lists = {
            name: [each.tensors[name].shape for each in self._surveys] for name in region.inputs
        }
        pins = {
            place: vendor
            for key, vendor in (self._options.get("pin") or {}).items()
            for place, node in enumerate(region.nodes)
            if node.index in (key if isinstance(key, range) else [key])
        }
        options = {
            **self._options,
            "pin": pins,
            "input_shapes": {k: v[0] for k, v in lists.items()},
        }
        with load(data, self._vendors, strict=self._strict, **options) as model:
            copied = set(region.nodes).difference(self._nodes)
            places = declined_nodes(model.plan, region.nodes, self._vendors, pins, copied)
            declined = {region.nodes[place]: why for place, why in places.items()}
            return _Outcome(declined, model.plan, b"" if declined else model.to_bytes(None, lists))

    def _assemble(
        self, steps: Sequence["_Region | Node"], outcomes: Mapping[_Region, _Outcome]
    ) -> bytes:
        kept = self._closure(self._left, self._body.outputs)
        nodes, done, between = [], set[Node](), []
        for step in (*steps, None):
            if isinstance(step, _Region):
                image, number = outcomes[step].image, list(outcomes).index(step)
                nodes.append(
                    protos.context_node(number, PROVIDER, image, step.inputs, step.outputs)
                )
                between += [each for each in step.outputs if each not in self._body.outputs]
            elif step not in done:
                fresh = [n for n in (self._closure([step]) if step else kept) if n not in done]
                nodes += self._protos(fresh)
                done.update(fresh)
        graph, reads = self._proto.graph, [name for node in kept for name in node.reads]
        inputs = [each for each in graph.input if each.name in self._body.inputs]
        infos = list(map(protos.untyped_axes, self._ports(between)))
        return protos.serialized(self._proto, nodes, reads, inputs, graph.output, infos)
