"""Checks a vendor against the specification. See docs/conformance.md.

from splice.conformance import suite

test_acme = suite("build/libsplice_vendor_acme.so")
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from splice.conformance.testing import suite

__all__ = ["suite"]


def __getattr__(name: str) -> Any:
    """Only `suite` needs pytest, so it is imported when it is asked for."""
    if name != "suite":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from splice.conformance.testing import suite

    return suite
