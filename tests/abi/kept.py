"""The folders that record each release. Nothing in one is ever changed."""

from dataclasses import dataclass
from pathlib import Path

from tests.support import native


@dataclass(frozen=True)
class Release:
    folder: Path

    def __str__(self):
        return self.folder.name

    def lines(self, name):
        return (self.folder / name).read_text().splitlines()

    def _compile(self, build, source, *flags):
        strict = "-std=c99", "-D_DEFAULT_SOURCE", "-Wall", "-Wextra", "-Werror"
        strict += ("-Wno-missing-field-initializers",)  # Structs grow.
        # A release that has no such source of its own builds the first one's, on its own headers.
        path = next(path for each in (self, RELEASES[0]) if (path := each.folder / source).exists())
        native.run(build.compiler, *strict, f"-I{self.folder}/include", path, *flags)

    def build_vendor(self, build, folder):
        self._compile(
            build, "vendor.c", "-shared", "-fPIC", "-o", folder / "libsplice_vendor_kept.so"
        )

    def build_application(self, build, folder):
        libraries = build.library.parent
        flags = (
            f"-L{libraries}",
            f"-Wl,-rpath,{libraries}",
            "-lsplice",
            "-o",
            folder / "application",
        )
        self._compile(build, "application.c", *flags)
        return folder / "application"


RELEASES = [Release(folder) for folder in sorted(Path(__file__).parent.glob("[0-9]*"))]
