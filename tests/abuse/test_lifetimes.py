import os
import re
import signal

import pytest

from tests.abuse import lifetimes
from tests.abuse.subjects import finish, start, subject

pytestmark = pytest.mark.parametrize("way", ["cpu", "all four", "isolated"])


@pytest.mark.parametrize(
    "program",
    [
        lifetimes.use_after_close,
        lifetimes.close_while_running,
        lifetimes.collect_in_any_order,
        lifetimes.exit_with_live_models,
    ],
    ids=lambda program: program.__name__,
)
@pytest.mark.slow
def test_a_careless_program_ends_cleanly(program, way):
    assert finish(start(program, subject(way))) == (0, "", "")


def test_an_interrupt_at_any_moment_leaves_models_usable(way):
    status, _, errors = finish(start(lifetimes.interrupt_anywhere, subject(way)))
    # Python prints an interrupt that arrives in a finaliser, and goes on.
    assert (status, re.findall("Exception in thread|cffi callback", errors)) == (0, []), errors


def test_ctrl_c_ends_the_program_as_python_does(way):
    process = start(lifetimes.run_until_interrupted, subject(way), start_new_session=True)
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    status, _, errors = finish(process)
    assert (status, errors.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
