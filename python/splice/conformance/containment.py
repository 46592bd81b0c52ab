"""Runs checks in child processes, so that a crash or a hang fails only that check.

A supervisor is started once. It imports everything and loads no vendor, so it is safe to fork,
which the caller's process may not be. It forks a child for each check and watches it.
"""

import atexit
import faulthandler
import os
import resource
import signal
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NoReturn

from splice.conformance.performing import Job, perform
from splice.conformance.registry import BODIES
from splice.conformance.results import Finding, Result
from splice.errors import Error

_POLL = 0.2  # Seconds.
_BETWEEN_CALLS = 10  # The suite's own work, or a compiler's, may take this many timeouts.
_OUTPUT_SHOWN = 4000


@dataclass(frozen=True)
class _Order:
    job: Job
    directory: Path
    variables: dict[str, str]

    @property
    def output(self) -> Path:
        return self.job.folder / "output"


@cache
def _supervisor() -> Connection:
    ours, theirs = Pipe()
    script = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.supervise()"
    process = subprocess.Popen(
        [sys.executable, "-c", script, str(theirs.fileno())],
        pass_fds=[theirs.fileno()],
        stdin=subprocess.DEVNULL,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )
    theirs.close()
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def contain(job: Job) -> Result:
    """As `perform`."""
    supervisor = _supervisor()
    try:
        supervisor.send(_Order(job, Path.cwd(), dict(os.environ)))
        answer: Result | Exception = supervisor.recv()
    except BaseException as cause:
        supervisor.close()  # It then ends the check, and itself.
        _supervisor.cache_clear()
        if isinstance(cause, EOFError | OSError):
            raise Error("the process that runs the checks has ended") from None
        raise
    if isinstance(answer, Exception):
        raise answer
    return answer


def _attempt(order: _Order) -> Result | Exception:
    os.chdir(order.directory)
    os.environ.clear()
    os.environ.update(order.variables)
    with order.output.open("wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        return perform(order.job)
    except Error as cause:
        return cause
    except Exception:
        return RuntimeError(traceback.format_exc())


def _serve(connection: Connection) -> NoReturn:
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.disable()
        while True:
            connection.send(_attempt(connection.recv()))
    finally:
        os._exit(0)


class _Child:
    def __init__(self, caller: Connection) -> None:
        self.connection, theirs = Pipe()
        self.pid = os.fork()
        if self.pid == 0:
            caller.close()
            self.connection.close()
            _serve(theirs)
        theirs.close()
        self._status: int | None = None

    def end(self) -> int:
        """Its exit status, or minus the signal that killed it. A launcher sees its input close."""
        if self._status is None:
            os.kill(self.pid, signal.SIGKILL)
            self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            self.connection.close()
        return self._status

    def run(self, order: _Order, caller: Connection) -> Result | Exception:
        job = order.job
        # A proxy has the same timeout, and can say more.
        timeout = job.target.timeout * (2 if job.target.is_remote else 1)
        self.connection.send(order)
        size, since = 0, time.monotonic()
        while not (ready := wait([self.connection, caller], _POLL)):
            if job.trace.size() != size:
                size, since = job.trace.size(), time.monotonic()
            elif (silence := time.monotonic() - since) > timeout and (
                job.trace.position(job.target.id)[0] or silence > _BETWEEN_CALLS * timeout
            ):
                self.end()
                return _death(job, job.check.rule, f"it hung for {timeout:g} s")
        if caller in ready:
            raise EOFError
        with suppress(EOFError, OSError):
            answer: Result | Exception = self.connection.recv()
            return answer
        if (status := self.end()) >= 0:
            return _death(job, "4.2", f"it exited with status {status}")
        rule = "4.2" if status == -signal.SIGABRT else job.check.rule
        return _death(job, rule, f"it crashed with {_signal_name(-status)}")


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def _death(job: Job, rule: str, what: str) -> Result:
    finding = Finding(rule, f"{what} {job.trace.position(job.target.id)[1]}")
    return Result(job.check.name, "crashed", (*job.trace.findings(), finding))


def _with_output(result: Result, order: _Order) -> Result:
    printed = order.output.read_text(errors="replace").splitlines() if order.output.exists() else []
    lines = [line for line in printed if not line.startswith("splice: rule ")]
    return replace(result, output="\n".join([*lines, result.output]).strip()[-_OUTPUT_SHOWN:])


def supervise() -> None:
    """Serves the caller on the descriptor that the command line names, until it hangs up."""
    caller = Connection(int(sys.argv[1]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    child, last = None, None
    with suppress(EOFError, OSError):
        while True:
            order: _Order = caller.recv()
            # The numerical checks share a process while they pass: starting a driver or a compiler
            # for each would take longer than they do.
            run = None if order.job.check in BODIES else order.job.folder
            if child and (run is None or run != last):
                child.end()
                child = None
            child = child or _Child(caller)
            answer = child.run(order, caller)
            last = run if isinstance(answer, Result) and not answer.is_failure else None
            if last is None:
                child.end()
            if isinstance(answer, Result) and answer.is_failure:
                answer = _with_output(answer, order)
            caller.send(answer)
    if child:
        child.end()
