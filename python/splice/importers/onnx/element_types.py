"""ONNX's codes for element types."""

from splice.errors import UnsupportedError
from splice.ir.graph import ElementType

ELEMENT_TYPES = {
    1: ElementType.FLOAT32,
    2: ElementType.UINT8,
    3: ElementType.INT8,
    4: ElementType.UINT16,
    5: ElementType.INT16,
    6: ElementType.INT32,
    7: ElementType.INT64,
    8: ElementType.STRING,
    9: ElementType.BOOL,
    10: ElementType.FLOAT16,
    11: ElementType.FLOAT64,
    12: ElementType.UINT32,
    13: ElementType.UINT64,
}
CODES = {element_type: code for code, element_type in ELEMENT_TYPES.items()}


def element_type(code: int) -> ElementType:
    found = ELEMENT_TYPES.get(code)
    if found is None or not found.has_dtype:
        raise UnsupportedError(f"ONNX's element type {code} is not supported")
    return found
