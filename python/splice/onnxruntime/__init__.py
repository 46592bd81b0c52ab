"""Runs ONNX models on Splice's vendors under ONNX Runtime, through a plugin execution provider."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from splice import paths
from splice.errors import InputError, UnsupportedError, VendorError
from splice.importers.onnx.importer import require_onnx
from splice.loading.source import Source, failing_cleanly, naming
from splice.planning.plan import Plan
from splice.support import arguments

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, SessionOptions

__all__ = ["PROVIDER", "Compiled", "Leftover", "add_provider", "compile_model", "session"]

PROVIDER = "SpliceExecutionProvider"
_registering = threading.Lock()


@dataclass(frozen=True)
class Leftover:
    """A node that ONNX Runtime runs itself."""

    index: int
    kind: str
    name: str
    reason: str


@dataclass(frozen=True)
class Compiled:
    """`data` is an ONNX model. It has an `EPContext` node for each `.splice` file in `images`."""

    data: bytes
    images: Sequence[bytes]
    plans: Sequence[Plan]  # The first of each image.
    leftovers: Sequence[Leftover]


@failing_cleanly()
def compile_model(
    model: Source,
    vendors: Sequence[str] | None = None,
    *,
    input_shapes: Mapping[str, Any] | None = None,
    strict: bool = False,
    **options: Any,
) -> Compiled:
    """Replaces the nodes that the vendors take with `EPContext` nodes, and leaves the others.

    Args:
        model: An ONNX file's path, or its bytes.
        vendors: As for `splice.load`. With None, Splice takes every node that it can.
        input_shapes: A shape for some inputs, or a list of shapes as for `Model.save`. The result
            runs only at these shapes. A dynamic axis that is not given has the length 1.
        strict: Raise rather than leave anything to ONNX Runtime, or to a vendor that is not listed.
        options: Any other arguments of `splice.load`.
    """
    require_onnx()
    from splice.onnxruntime.compiler import compile_for_provider

    with naming(model):
        return compile_for_provider(model, vendors, input_shapes, strict, options)


def add_provider(settings: "SessionOptions", options: Mapping[str, str] | None = None) -> None:
    """Registers the provider's library if need be, and adds the provider to a session's options."""
    import onnxruntime

    def devices() -> list[Any]:
        return [each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER]

    with _registering:
        if not devices():
            onnxruntime.register_execution_provider_library(
                PROVIDER, str(paths.onnxruntime_provider())
            )
    settings.add_provider_for_devices(devices()[:1], dict(options or {}))


def session(
    model: Source,
    vendors: Sequence[str] | None = None,
    *,
    session_options: "SessionOptions | None" = None,
    **options: Any,
) -> "InferenceSession":
    """Compiles a model as `compile_model` does, with the same arguments, and opens it in ONNX
    Runtime. A model that is compiled already is only opened.

    The provider is added to `session_options`, so those serve only one session.
    """
    if find_spec("onnxruntime") is None:
        raise UnsupportedError("this needs ONNX Runtime 1.24 or later: pip install onnxruntime")
    if options.get("isolate") or options.get("launcher"):
        raise InputError(
            "the provider runs vendors in ONNX Runtime's own process, and cannot isolate them"
        )
    import onnxruntime

    compiled = compile_model(model, vendors, **options)
    settings = session_options or onnxruntime.SessionOptions()
    try:
        add_provider(settings, _provider_options(options))
        # With its fallback on, ONNX Runtime would hide a failure behind a retry on its CPU alone.
        return onnxruntime.InferenceSession(compiled.data, settings, enable_fallback=False)
    except Exception as cause:  # ONNX Runtime's errors have no base class of their own.
        raise VendorError(f"ONNX Runtime cannot open the compiled model: {cause}") from None


def _provider_options(options: Mapping[str, Any]) -> dict[str, str]:
    found = {
        f"{vendor}.{key}": str(value).lower() if isinstance(value, bool) else str(value)
        for vendor, own in (options.get("options") or {}).items()
        for key, value in own.items()
    }
    if folders := arguments.strings("library_dirs", options.get("library_dirs") or ()):
        found["library_dir"] = ":".join(map(os.path.abspath, folders))
    return found | ({"threads": str(options["threads"])} if options.get("threads") else {})
