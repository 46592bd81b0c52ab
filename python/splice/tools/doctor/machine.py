"""What matters for inference about the machine that this process runs on."""

import os
import platform
import re
import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

# Maps Linux's names for 8-bit dot product instructions to the manufacturers' names.
_DOT_PRODUCTS = {
    "asimddp": "dotprod",
    "i8mm": "i8mm",
    "avx_vnni": "AVX-VNNI",
    "avx512_vnni": "AVX-512 VNNI",
    "amx_int8": "AMX-INT8",
}
_VECTORS = {
    "neon": "NEON",
    "asimd": "NEON",
    "sve": "SVE",
    "sve2": "SVE2",
    "avx2": "AVX2",
    "avx512f": "AVX-512",
}
# Arm's own cores, by the part number that Linux reports.
_ARM = "0x41"
_ARM_CORES = {
    "0xc07": "Cortex-A7",
    "0xd03": "Cortex-A53",
    "0xd04": "Cortex-A35",
    "0xd05": "Cortex-A55",
    "0xd07": "Cortex-A57",
    "0xd08": "Cortex-A72",
    "0xd09": "Cortex-A73",
    "0xd0b": "Cortex-A76",
    "0xd0c": "Neoverse N1",
    "0xd41": "Cortex-A78",
    "0xd42": "Cortex-A78AE",
    "0xd80": "Cortex-A520",
    "0xd81": "Cortex-A720",
}


@dataclass(frozen=True)
class Cluster:
    """Cores of one kind. Their role is "big", "middle" or "little", or empty if all are alike."""

    role: str
    cores: tuple[int, ...]
    capacity: int | None  # The scheduler's rating of a core, up to 1024.
    max_mhz: int | None


@dataclass(frozen=True)
class Machine:
    architecture: str  # As the kernel reports it.
    user_space_bits: int
    vector_instructions: tuple[str, ...]
    dot_product_instructions: tuple[str, ...]
    clusters: tuple[Cluster, ...]
    usable_cores: int
    board: str  # Empty without a device tree.
    processors: tuple[str, ...]
    kernel: str


def describe(root: Path = Path("/")) -> Machine:
    """`root` holds `proc` and `sys`."""
    cpuinfo = _read(root / "proc/cpuinfo")
    lines = _fields(cpuinfo, "Features|flags")
    # A thread may move to any core, so only what all of them have can be used.
    features = set.intersection(*(set(line.split()) for line in lines or [""]))
    return Machine(
        platform.machine(),
        8 * struct.calcsize("P"),
        tuple(dict.fromkeys(name for flag, name in _VECTORS.items() if flag in features)),
        tuple(name for flag, name in _DOT_PRODUCTS.items() if flag in features),
        _clusters(root / "sys/devices/system/cpu"),
        len(os.sched_getaffinity(0)),
        _read(root / "proc/device-tree/model").rstrip("\0"),
        _processors(cpuinfo),
        platform.release(),
    )


def _fields(cpuinfo: str, name: str) -> list[str]:
    """A field's value for each core."""
    return re.findall(rf"^(?:{name})\s*: *(.*)", cpuinfo, re.MULTILINE)


def _processors(cpuinfo: str) -> tuple[str, ...]:
    parts = zip(_fields(cpuinfo, "CPU implementer"), _fields(cpuinfo, "CPU part"), strict=False)
    names = [
        (maker == _ARM and _ARM_CORES.get(part)) or f"implementer {maker}, part {part}"
        for maker, part in parts
    ]
    return tuple(dict.fromkeys(names or _fields(cpuinfo, "model name")))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _number(path: Path) -> int:
    text = _read(path).strip()
    return int(text) if text.isdecimal() else 0


def _clusters(folder: Path) -> tuple[Cluster, ...]:
    cores = sorted(
        (_number(core / "cpu_capacity"), _number(core / "cpufreq/cpuinfo_max_freq"), int(match[1]))
        for core in folder.glob("cpu*")
        if (match := re.fullmatch(r"cpu(\d+)", core.name))
    )
    # Cores of one kind often differ slightly in rating, so only a drop of over 10% starts a new
    # kind.
    kinds: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    leader = (0, 0)
    for capacity, frequency, number in reversed(cores):
        if not kinds or (capacity or frequency) < 0.9 * (leader[0] or leader[1]):
            leader = capacity, frequency
        kinds[leader].append(number)
    roles = ["big", *["middle"] * (len(kinds) - 2), "little"] if len(kinds) > 1 else [""]
    return tuple(
        Cluster(role, tuple(sorted(numbers)), capacity or None, frequency // 1000 or None)
        for role, ((capacity, frequency), numbers) in zip(roles, kinds.items(), strict=False)
    )
