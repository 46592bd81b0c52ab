"""The checks of the ABI's rules, one module for each area. They register on import."""

import importlib

AREAS = (
    "loading",
    "life_cycle",
    "versions",
    "arguments",
    "capabilities",
    "executables",
    "bytecode",
    "views",
    "requirements",
    "binding",
    "sharing",
    "buffers",
    "state",
    "caching",
    "scale",
    "allocation",
    "leaks",
    "process",
    "concurrency",
    "events",
    "queues",
    "graphs",
    "handlers",
    "extensions",
)

for _area in AREAS:
    importlib.import_module(f"{__name__}.{_area}")
