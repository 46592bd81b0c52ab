"""What Python programs and scripts may rely on, as facts that a later release only adds to."""

import dataclasses
import enum
import importlib
import inspect

import typer

from splice.cli.app import app

MODULES = (
    "",
    ".compilers",
    ".conformance",
    ".conformance.numbers",
    ".dispatch",
    ".litert",
    ".onnxruntime",
    ".paths",
)


def _parameters(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    required = [p.name for p in parameters if p.default is p.empty and not str(p).startswith("*")]
    yield f"{name} requires ({', '.join(required)})"
    for place, each in enumerate(parameters):
        bare = each.replace(annotation=each.empty)
        if isinstance(each.default, bool | int | float | str | tuple | None):
            described = str(bare)
        else:
            described = str(bare.replace(default=each.empty))
        positional = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        yield f"{name} takes {described}{f' at {place}' if positional else ''}"


def _members(name, kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("splice")]
    if issubclass(kind, Exception):
        yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:-2])
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{each.name} is {each.value}" for each in kind)
        return
    if dataclasses.is_dataclass(kind):
        yield from _parameters(name, kind)
    for member in sorted({each for base in own for each in vars(base) if each[0] != "_"}):
        value = getattr(kind, member)
        if member not in ("pointer", "to_c", "from_c"):  # These belong to the binding.
            yield from _facts(f"{name}.{member}", value if inspect.isroutine(value) else None)


def _facts(name, value):
    if inspect.isclass(value):
        yield name
        yield from _members(name, value)
    elif callable(value):
        yield from _parameters(name, value)
    else:
        yield f"{name} is {value}" if isinstance(value, int) else name


def _commands():
    for name, command in typer.main.get_command(app).commands.items():
        required = [each.name for each in command.params if each.required]
        yield f"splice {name} requires ({', '.join(required)})"
        for each in command.params:
            flags = [flag for flag in (*each.opts, *each.secondary_opts) if flag.startswith("-")]
            yield from (f"splice {name} {flag}" for flag in flags)


def facts():
    found = list(_commands())
    for suffix in MODULES:
        module = importlib.import_module(f"splice{suffix}")
        for name in module.__all__:
            found += _facts(f"{module.__name__}.{name}", getattr(module, name))
    return found
