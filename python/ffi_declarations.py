"""Derives cffi's declarations from the public headers: `ffi_declarations.py INCLUDE_DIR OUTPUT`.

cffi has no preprocessor, so this follows the includes and drops the directives. The C compiler
then checks the result against the real headers.
"""

import re
import sys
from pathlib import Path

HEADERS = "splice/model.h", "splice/remote.h"
CALLBACKS = """
extern "Python" {
    void python_log(void *, SpliceLogLevel, const char *);
    SpliceStatus python_write(void *, const void *, uint64_t, SpliceError *);
    void python_event(void *, SpliceStatus, const char *);
    void python_metric(void *, const SpliceMetric *);
    void python_span(void *, const SpliceSpan *);
    void python_step_span(void *, uint32_t, const SpliceSpan *);
    SpliceStatus python_custom_init(void *, const void *, uint64_t, void **, SpliceError *);
    SpliceStatus python_custom_prepare(
        void *, const SpliceCustomNode *, SpliceShape *, SpliceError *);
    SpliceStatus python_custom_invoke(
        void *, const SpliceCustomNode *, const void *const *, void *const *, SpliceError *);
    void python_custom_free(void *);
    void python_custom_unregister(void *);
}
"""


def declarations(include_dir: Path, header: str, seen: set[str]) -> str:
    if header in seen:
        return ""
    seen.add(header)
    text = re.sub(r"/\*.*?\*/", "", (include_dir / header).read_text(), flags=re.DOTALL)
    included = re.findall(r'^#include "(.*)"', text, flags=re.MULTILINE)
    earlier = "".join(declarations(include_dir, name, seen) for name in included)
    text = re.sub(r"^#.*", "", text.replace("\\\n", ""), flags=re.MULTILINE)
    return earlier + re.sub(r"\bSPLICE_(API|BEGIN_DECLS|END_DECLS)\b", "", text)


if __name__ == "__main__":
    included: set[str] = set()
    parts = [declarations(Path(sys.argv[1]), header, included) for header in HEADERS]
    Path(sys.argv[2]).write_text("".join(parts) + CALLBACKS)
