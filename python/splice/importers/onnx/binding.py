"""Calls an operator's definition with a node's inputs and attributes.

A definition is a function whose signature says what the operator takes. Its positional parameters
are the inputs, and its keyword-only ones are the attributes. An input that older opsets gave as an
attribute has that attribute's name, and may be either. An input that is annotated as a number or a
list is replaced by its contents, which cuts the graph if only a run can give them.
A definition that `extends` other functions also gets their attributes, as `**attributes`.
"""

import inspect
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np

from splice.errors import ModelError, UnsupportedError
from splice.importers.onnx.nodes import Body, Node
from splice.importers.onnx.storage import computed_form
from splice.importers.onnx.values import Context, Value
from splice.ir.expansion import Expansion, Tracing
from splice.ir.graph import NO_TENSOR, Tensor
from splice.ir.operators.spec import require

Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Strings: TypeAlias = tuple[str, ...]
Results: TypeAlias = Value | Sequence[Value | None]

CONTEXT = "context"  # A keyword-only parameter that gets the node's `Context`.
GENERATOR = "generator"  # One that gets the state of a generator of random numbers.

_Function = TypeVar("_Function", bound=Callable[..., Results])
_Parameter = inspect.Parameter
_VARIADIC = _Parameter.VAR_POSITIONAL
_MAX_LISTED = 1 << 16


@dataclass(frozen=True)
class Definition:
    function: Callable[..., Results]
    ignored: Collection[str]  # Attributes that cannot change the result.
    limits: str  # What is refused, for the docs.
    extends: Sequence[Callable[..., object]]

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """Each is annotated with the type that it has when it is present."""
        own = inspect.signature(self.function).parameters.values()
        others = (p for each in self.extends for p in inspect.signature(each).parameters.values())
        found = {p.name: p for p in own if p.kind is not _Parameter.VAR_KEYWORD}
        found |= {p.name: p for p in others if p.kind is _Parameter.KEYWORD_ONLY}
        return {name: p.replace(annotation=_present(p.annotation)) for name, p in found.items()}

    @cached_property
    def inputs(self) -> list[inspect.Parameter]:
        return [p for p in self.parameters.values() if p.kind is not _Parameter.KEYWORD_ONLY]


DEFINITIONS: dict[str, Definition] = {}


def defines(
    *kinds: str,
    ignored: Collection[str] = (),
    limits: str = "",
    extends: Sequence[Callable[..., object]] = (),
) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        DEFINITIONS.update(dict.fromkeys(kinds, Definition(function, ignored, limits, extends)))
        return function

    return register


def _present(annotation: Any) -> Any:
    options = typing.get_args(annotation)
    return options[0] if type(None) in options else annotation


def objection(definition: Definition, node: Node) -> str:
    """What about the node is not supported, or "". It raises for a node that makes no sense."""
    for name, value in node.attributes.items():
        parameter = definition.parameters.get(name) if name not in (CONTEXT, GENERATOR) else None
        if parameter is None and name not in definition.ignored:
            return f"the attribute {name}"
        if parameter and not _suits(value, parameter.annotation):
            raise ModelError(f"its attribute {name} has the wrong type")
    is_variadic = any(p.kind is _VARIADIC for p in definition.inputs)
    if not is_variadic and any(node.inputs[len(definition.inputs) :]):
        return f"more than {len(definition.inputs)} inputs"
    given = {p.name for p, name in zip(definition.inputs, node.inputs, strict=False) if name}
    for name, parameter in definition.parameters.items():
        is_given = name in given or name in node.attributes or name in (CONTEXT, GENERATOR)
        is_optional = parameter.default is not _Parameter.empty or parameter.kind is _VARIADIC
        require(is_given or is_optional, f"it lacks '{name}'")
    return ""


def _suits(value: Any, annotation: Any) -> bool:
    if annotation in (Ints, Floats, Strings):
        item = typing.get_args(annotation)[0]
        return isinstance(value, tuple) and all(isinstance(each, item) for each in value)
    if annotation is Value:
        return isinstance(value, float | np.ndarray)
    return isinstance(value, annotation if annotation in (int, float, str) else Body)


def expansion_of(definition: Definition, node: Node, subgraphs: Mapping[str, Any]) -> Expansion:
    attributes = {k: v for k, v in node.attributes.items() if k in definition.parameters}
    attributes.update(subgraphs)
    count, captures, opset = len(node.inputs), len(node.captures), node.opset

    def expand(tracing: Tracing, inputs: Sequence[int], outputs: Sequence[Tensor]) -> list[int]:
        context = Context(tracing, next((t.name for t in outputs if t.name), ""), opset)
        context.wanted = [bool(each.name) for each in outputs]
        with context.expanding():
            given = [None if each == NO_TENSOR else context.operand(each) for each in inputs]
            context.captured = [each for each in given[count : count + captures] if each]
            named = {CONTEXT: context, GENERATOR: given[-1] if given else None, **attributes}
            results = _call(definition, context, given[:count], named)
            return _indices(context, [results] if isinstance(results, Value) else results)

    return expand


def _call(
    definition: Definition, context: Context, given: list[Value | None], named: Mapping[str, Any]
) -> Results:
    arguments: list[Any] = []
    keywords = {}
    for position, parameter in enumerate(definition.parameters.values()):
        value = named.get(parameter.name, parameter.default)
        if parameter.annotation is Value and isinstance(value, float | np.ndarray):
            dtype = np.float32 if isinstance(value, float) else None
            value = context.constant(computed_form(np.asarray(value, dtype)))
        if parameter.kind is _Parameter.KEYWORD_ONLY:
            keywords[parameter.name] = value
        elif parameter.kind is _VARIADIC:
            is_optional = type(None) in typing.get_args(
                definition.function.__annotations__[parameter.name]
            )
            require(is_optional or None not in given[position:], "one of its inputs is left out")
            arguments += given[position:]
        elif position < len(given) and (operand := given[position]) is not None:
            arguments.append(_converted(operand, parameter))
        else:
            require(value is not _Parameter.empty, f"it lacks '{parameter.name}'")
            arguments.append(value)
    return definition.function(*arguments, **keywords)


def _converted(operand: Value, parameter: inspect.Parameter) -> Any:
    wanted = parameter.annotation
    if wanted is Value:
        return operand
    is_list = wanted in (Ints, Floats)
    require(
        operand.size <= _MAX_LISTED if is_list else operand.size == 1,
        f"its input '{parameter.name}' has the shape {operand.shape}",
    )
    require(
        wanted not in (Ints, int) or operand.dtype.kind in "iub",
        f"its input '{parameter.name}' is {operand.type}, and must be an integer",
    )
    values = operand.contents().ravel().tolist()
    return tuple(values) if is_list else wanted(values[0])


def _indices(context: Context, results: Sequence[Value | None]) -> list[int]:
    indices = []
    for position, is_wanted in enumerate(context.wanted):
        result = results[position] if position < len(results) else None
        if result is None and is_wanted:
            raise UnsupportedError(f"its output {position} is not supported")
        indices.append((result or context.constant(np.zeros(0, np.float32))).index)
    return indices
