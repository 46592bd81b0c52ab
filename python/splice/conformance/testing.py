"""The suite as pytest tests."""

from collections.abc import Callable
from typing import Any

import pytest

from splice.conformance.results import Result
from splice.conformance.session import Session
from splice.conformance.target import Target
from splice.native.environment import Path


def suite(vendor: Path, **settings: Any) -> Callable[..., None]:
    """A test function with one case for each check. Give it a name that starts with `test`.

    `vendor` and `settings` are the arguments of `Target.of`.
    """
    return tests_of(Session(Target.of(vendor, **settings)))


def tests_of(session: Session) -> Callable[..., None]:
    @pytest.mark.parametrize("check", list(session.checks))
    def test(check: str, request: pytest.FixtureRequest) -> None:
        result = session.run(check)
        blocker = session.blocker(check)
        if blocker and not _is_selected(request, blocker.check):
            result = blocker  # Skipping would hide the failure, and the run would pass.
        if result.is_failure:
            pytest.fail(describe(result), pytrace=False)
        if result.status == "skipped":
            pytest.skip(result.note)

    return test


def _is_selected(request: pytest.FixtureRequest, check: str) -> bool:
    return any(
        isinstance(item, pytest.Function)
        and item.function is request.function
        and item.callspec.params["check"] == check
        for item in request.session.items
    )


def describe(result: Result) -> str:
    output = [f"The vendor's output:\n{result.output}"] if result.output else []
    cause = [f"This may only follow from {result.follows_from}."] if result.follows_from else []
    return "\n".join([*map(str, result.findings), *cause, *output])
