"""Rewrites the files that derive from the operator tables and plan.fbs. --check only compares."""

import sys
import types
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The C code may not build until this has run, so read the table without the package's __init__.
sys.modules["splice"] = types.ModuleType("splice")
sys.modules["splice"].__path__ = [str(ROOT / "python/splice")]
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in finder.__module__]
sys.path.insert(0, str(ROOT))

from tools.generators import delegate, onnx_operators, operators, plan  # noqa: E402


def generated_files() -> dict[str, str]:
    schema = (ROOT / "dispatch_core/plan/plan.fbs").read_text()
    return {
        "include/splice/operators.h": operators.operators_header(),
        "vendors/reference/kernels.inc": operators.reference_kernels(),
        "docs/operators.md": operators.operators_page(),
        "docs/onnx-operators.md": onnx_operators.operators_page(),
        "dispatch_core/bridges/tflite/operators.inc": delegate.operator_table(),
        "dispatch_core/plan/fields.h": plan.c_header(schema),
        "python/splice/planning/plan_fields.py": plan.python_module(schema),
    }


def main() -> int:
    stale = False
    for name, wanted in generated_files().items():
        path = ROOT / name
        if path.exists() and path.read_text() == wanted:
            continue
        if "--check" in sys.argv:
            print(f"{name} is out of date; run ./dev generate", file=sys.stderr)
            stale = True
        else:
            path.write_text(wanted)
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
