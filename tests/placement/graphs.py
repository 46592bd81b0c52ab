"""Seeded graphs with vendors of declared cost, and their price worked out without the planner."""

import itertools
import math
import random
from dataclasses import dataclass
from functools import cache

import splice
from splice.planning.estimates import STEP_NS
from tests.support import native
from tests.support.cases import Case

VENDORS = ("alpha", "beta", "opaque")
DECLINED = -1


@cache
def vendor_dir():
    return native.build("host").directory / "tests" / "placement"


def load(data, vendors, **arguments):
    return splice.load(data, vendors, library_dirs=[vendor_dir()], **arguments)


def owners_of(model):
    return [model.plan.partitions[each.partition].vendor for each in model.plan.placements]


def chain(kinds, shape=(4,)):
    case = Case(0)
    x = case.input(shape)
    for kind in kinds:
        x = case.operator(kind, [x])
    return case.model(x)


@dataclass(frozen=True)
class Market:
    """Tensor 0 is the input, and operator i writes tensor i + 1."""

    reads: list[tuple[int, ...]]
    size: int  # Of every tensor, in bytes.
    costs: dict[str, list[int]]
    launch_ns: dict[str, int]
    bytes_per_second: dict[str, int]

    @classmethod
    def draw(cls, seed, count, vendors=VENDORS):
        """Computing, launches and copies are of like size, so that no one of them decides."""
        source = random.Random(seed)

        def spread(least, most):
            return round(math.exp(source.uniform(math.log(least), math.log(most))))

        reach = source.choice([1, 2, 4, 8])
        reads = [
            tuple(source.randint(max(0, op + 1 - reach), op) for _ in range(source.choice([1, 2])))
            for op in range(count)
        ]
        costs = {vendor: [spread(1000, 100_000) for _ in reads] for vendor in vendors}
        for op in range(count):
            for vendor in source.sample(vendors, len(vendors) - 1):
                if source.random() < 0.2:
                    costs[vendor][op] = DECLINED
        launches = {vendor: spread(1000, 100_000) for vendor in vendors}
        return cls(reads, 4096, costs, launches, {v: spread(1e8, 1e10) for v in vendors})

    @property
    def outputs(self):
        return sorted(set(range(1, len(self.reads) + 1)).difference(*self.reads))

    def model(self):
        case = Case(0)
        tensors = [case.input((self.size // 4,))]
        for operands in self.reads:
            kind = "ADD" if len(operands) == 2 else "NEG"
            tensors.append(case.operator(kind, [tensors[each] for each in operands]))
        return case.model([tensors[each] for each in self.outputs])

    def options(self):
        return {
            vendor: {
                "costs": ",".join(map(str, costs)),
                "launch_ns": self.launch_ns[vendor],
                "bytes_per_second": self.bytes_per_second[vendor],
            }
            for vendor, costs in self.costs.items()
        }

    def load(self, vendors=None, placement="cost", **more):
        names = vendors or list(self.costs)
        more.update(strict=True, placement=placement, options=self.options())
        return load(self.model(), names, **more)

    def price_of(self, model):
        return self.price(owners_of(model), [each.vendor for each in model.plan.partitions])

    def price(self, owners, partitions):
        total = sum(self.costs[owner][op] for op, owner in enumerate(owners))
        total += sum(self.launch_ns[vendor] + STEP_NS for vendor in partitions)
        holders = [{owner} for owner in ("application", *owners)]
        for owner, operands in zip(owners, self.reads, strict=True):
            for tensor in operands:
                holders[tensor].add(owner)
        for tensor in self.outputs:
            holders[tensor].add("application")
        copiers = (v for each in holders if len(each) > 1 for v in each - {"application"})
        return total + sum(self.size * 1e9 / self.bytes_per_second[v] for v in copiers)

    def best(self, most_partitions=math.inf):
        """By brute force, over every assignment and every order of its partitions."""
        takers = [
            [vendor for vendor, costs in self.costs.items() if costs[op] != DECLINED]
            for op in range(len(self.reads))
        ]
        best = math.inf
        for owners in itertools.product(*takers):
            if self.price(owners, set(owners)) < best:
                fitting = (each for each in self._orders(owners) if len(each) <= most_partitions)
                best = min([best, *(self.price(owners, each) for each in fitting)])
        return best

    def _orders(self, owners, known=frozenset({0})):
        if len(known) > len(owners):
            yield ()
        for vendor in self.costs:
            more = set(known)
            for op, operands in enumerate(self.reads):
                if owners[op] == vendor and more.issuperset(operands):
                    more.add(op + 1)
            if more != known:
                yield from ((vendor, *rest) for rest in self._orders(owners, more))
