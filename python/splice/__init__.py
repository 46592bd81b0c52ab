"""Splice runs TFLite and ONNX models on ML accelerators, through vendors loaded at run time."""

from importlib.metadata import version

from splice import onnxruntime
from splice.errors import (
    Error,
    InputError,
    ModelError,
    UnsupportedError,
    VendorError,
    VendorWarning,
    WaitTimeoutError,
)
from splice.loading import load
from splice.native.arena import Arena
from splice.native.callbacks import Metric
from splice.native.custom import CustomOperator, Operand
from splice.native.event import Event
from splice.native.session import Copy, Memory
from splice.planning.decision import Alternative
from splice.planning.plan import Partition, Placement, Plan, TensorInfo
from splice.runtime.binding import DescriptorBuffer
from splice.runtime.bound import BoundModel
from splice.runtime.device_array import DeviceArray
from splice.runtime.frames import Future
from splice.runtime.kernel_times import KernelTime
from splice.runtime.model import Model
from splice.runtime.names import Outputs

__version__ = version("splice-dispatch")

__all__ = [
    "Alternative",
    "Arena",
    "BoundModel",
    "Copy",
    "CustomOperator",
    "DescriptorBuffer",
    "DeviceArray",
    "Error",
    "Event",
    "Future",
    "InputError",
    "KernelTime",
    "Memory",
    "Metric",
    "Model",
    "ModelError",
    "Operand",
    "Outputs",
    "Partition",
    "Placement",
    "Plan",
    "TensorInfo",
    "UnsupportedError",
    "VendorError",
    "VendorWarning",
    "WaitTimeoutError",
    "load",
    "onnxruntime",
]
