"""The kit is C, and its users may write C++."""

from tests.support import native
from tests.support.needs import ROOT, need_program


def test_every_function_in_the_kits_headers_links(host_build, tmp_path):
    need_program("g++", "g++")
    archive = host_build.directory / "vendors" / "libsplice_kit.a"
    headers = sorted((ROOT / "vendors" / "kit").rglob("*.h"))
    text = "".join(path.read_text() for path in headers)
    symbols = [line.split() for line in native.run("nm", "--defined-only", archive).splitlines()]
    functions = [each[2] for each in symbols if each[1:2] == ["T"] and f"{each[2]}(" in text]
    assert len(functions) > 100
    (source := tmp_path / "all.cc").write_text(
        "".join(f'#include "{path}"\n' for path in headers)
        + "".join(f"auto *use_{name} = &{name};\n" for name in functions)
        + "int main() {}\n"
    )
    includes = f"-I{ROOT}/include", f"-I{ROOT}/vendors"
    native.run(
        "g++", "-std=c++17", "-Wall", "-Werror", *includes, source, archive, "-o", tmp_path / "all"
    )
