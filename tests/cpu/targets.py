"""Every instruction set that `cpu` has, and where it can be run."""

from dataclasses import dataclass

from tests.support import native
from tests.support.cases import ISAS


@dataclass(frozen=True)
class Target:
    build: str
    processor: str | None  # What qemu imitates.
    isa: str  # Under qemu, the one that `cpu` must choose unasked.

    def __str__(self):
        return f"{self.build}-{self.isa}"

    def run(self, jobs, folder, **options):
        cap = {} if self.processor else {"isa": self.isa}
        return native.build(self.build).run_plans(jobs, folder, self.processor, **cap, **options)


ARM = [
    Target("aarch64", "cortex-a53", "neon"),
    Target("aarch64", "cortex-a76", "neon_dot"),
    Target("aarch64", "max", "neon_i8mm"),
    Target("armv7", "cortex-a15", "neon"),
]
SANITIZED = Target("sanitized", None, ISAS[-1])
TARGETS = [*(Target("host", None, isa) for isa in ISAS), SANITIZED, *ARM]
