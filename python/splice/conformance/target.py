"""The vendor under test and the settings of a run, as the user gives them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from splice.conformance.numbers import Settings, Subject
from splice.errors import InputError
from splice.native.environment import Path as PathLike
from splice.planning.hosting import IN_PROCESS, Hosting
from splice.planning.vendors import LIBRARY_PATH_VARIABLE

_LIBRARY = re.compile(r"libsplice_vendor_([^.]+)\.so")
TIMEOUT = 60.0


@dataclass(frozen=True)
class Target:
    subject: Subject
    settings: Settings
    models: tuple[Path, ...] = ()
    timeout: float = TIMEOUT  # Seconds for one call to the vendor.
    in_process: bool = False

    @property
    def id(self) -> str:
        return self.subject.vendor.partition(":")[0]

    @property
    def device(self) -> int:
        return int(self.subject.vendor.partition(":")[2] or 0)

    @property
    def is_remote(self) -> bool:
        return self.subject.hosting.launcher is not None

    def find_library(self) -> Path | None:
        """The file that a load on this machine would use. It opens no library."""
        listed = os.environ.get(LIBRARY_PATH_VARIABLE, "").split(os.pathsep)
        folders = *self.subject.library_dirs, *filter(None, listed)
        name = f"libsplice_vendor_{self.id}.so"
        bundled = resources.files("splice") / "sdk" / "vendors" / name
        paths = *(Path(folder, name) for folder in folders), bundled
        return next((Path(str(path)).absolute() for path in paths if path.is_file()), None)

    @classmethod
    def of(
        cls,
        vendor: PathLike,
        *,
        library_dirs: Sequence[PathLike] = (),
        options: Mapping[str, object] | None = None,
        threads: int | None = None,
        launcher: str | Sequence[str] | None = None,
        models: Sequence[PathLike] = (),
        custom_op_libraries: Sequence[PathLike] = (),
        thorough: bool = False,
        seed: int = 0,
        failures: PathLike = Settings.folder,
        timeout: float = TIMEOUT,
        in_process: bool = False,
    ) -> "Target":
        """`vendor` is an id, a library, or a directory that holds one, with ":N" for a device."""
        name, folders = _locate(os.fspath(vendor), is_here=launcher is None)
        for model in models:
            if not Path(model).is_file():
                raise InputError(f"there is no model {os.fspath(model)}")
        if not timeout > 0:
            raise InputError("the timeout must be more than zero seconds")
        subject = Subject(
            name,
            (*folders, *(os.fspath(each) for each in library_dirs)),
            {
                k: str(v).lower() if isinstance(v, bool) else str(v)
                for k, v in (options or {}).items()
            },
            threads,
            IN_PROCESS
            if launcher is None
            else Hosting(launcher=launcher, timeout=timeout, mirror=True),
            tuple(os.fspath(each) for each in custom_op_libraries),
        )
        settings = Settings(seed, thorough, Path(failures))
        return cls(subject, settings, tuple(map(Path, models)), timeout, in_process)


def _locate(vendor: str, is_here: bool) -> tuple[str, tuple[str, ...]]:
    """Returns the vendor's id with any device number, and its directory if it is a path."""
    place, colon, device = vendor.rpartition(":")
    if not (colon and re.fullmatch(r"\d{1,9}", device, re.ASCII)):
        place, colon, device = vendor, "", ""
    path = Path(place)
    found = sorted(path.glob("libsplice_vendor_*.so")) if place else []
    if re.fullmatch(r"\w+", place) and not found:
        return place + colon + device, ()
    if is_here and not (place and path.exists()):
        raise InputError(f"there is no file '{place}'; give a vendor's id, or its library's path")
    if path.is_dir():
        if len(found) != 1:
            raise InputError(
                f"{place} holds {len(found)} files named libsplice_vendor_<id>.so; name one"
            )
        path = found[0]
    match = _LIBRARY.fullmatch(path.name)
    if match is None:
        raise InputError(f"{place}: a vendor library is named libsplice_vendor_<id>.so (rule 2.1)")
    return match[1] + colon + device, (os.fspath(path.parent),)
