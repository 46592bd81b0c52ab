"""The dispatch API, call for call, for driving a vendor by hand.

Each method is the `SpliceDispatch*` function of the same name. Closing an object is the matching
Shutdown, Destroy, Unload or Unregister, and objects may be closed in any order.
"""

from splice.loading import view_of
from splice.native.buffer import HOST_KIND, Access, Buffer, Layout, Requirements
from splice.native.callbacks import Metric, Span
from splice.native.dispatch import (
    Capabilities,
    DeviceContext,
    EntryPoint,
    Executable,
    GraphView,
    Instance,
)
from splice.native.environment import Environment, Library, LibraryInfo, Verdict
from splice.native.invocation import InvocationContext, Registration
from splice.planning.vendors import discover

__all__ = [
    "HOST_KIND",
    "Access",
    "Buffer",
    "Capabilities",
    "DeviceContext",
    "EntryPoint",
    "Environment",
    "Executable",
    "GraphView",
    "Instance",
    "InvocationContext",
    "Layout",
    "Library",
    "LibraryInfo",
    "Metric",
    "Registration",
    "Requirements",
    "Span",
    "Verdict",
    "discover",
    "view_of",
]
