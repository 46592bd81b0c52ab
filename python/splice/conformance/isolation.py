"""Runs checks in child processes, so that a crash or a hang fails only that check.

A supervisor is started once. It imports everything and loads no vendor, so unlike the caller's
process it is always safe to fork. It forks a child for each check and watches it.
"""

import atexit
import ctypes
import faulthandler
import os
import resource
import signal
import subprocess
import sys
import time
import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NoReturn

from splice.conformance.execution import Job, run_check
from splice.conformance.host.fixture import PRINTED
from splice.conformance.registry import CONTRACT_CHECKS
from splice.conformance.results import Finding, Result
from splice.errors import Error

_POLL = 0.2  # Seconds.
_BETWEEN_CALLS = 10  # Time allowed between vendor calls, as a multiple of the timeout.
_OUTPUT_SHOWN = 4000
# In this check no file can be opened. An SDK may complain of that, and its vendor cannot stop it.
_STARVED = "loading.survives_without_its_driver"


@dataclass(frozen=True)
class _Request:
    job: Job
    directory: Path
    variables: dict[str, str]

    @property
    def output(self) -> Path:
        return self.job.folder / "output"

    def printed(self) -> list[str]:
        """What the check wrote to standard output and error, without the layer's reports."""
        text = self.output.read_text(errors="replace") if self.output.exists() else ""
        return [line for line in text.splitlines() if not line.startswith("splice: rule ")]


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


def run_isolated(job: Job) -> Result:
    """Calls `run_check` in a child process."""
    supervisor = _supervisor()
    try:
        supervisor.send(_Request(job, Path.cwd(), dict(os.environ)))
        answer: Result | Exception = supervisor.recv()
    except BaseException as cause:
        supervisor.close()  # The supervisor then kills the check, and exits.
        _supervisor.cache_clear()
        if isinstance(cause, EOFError | OSError):
            raise Error("the process that runs the checks has ended") from None
        raise
    if isinstance(answer, Exception):
        raise answer
    return answer


def _attempt(request: _Request) -> Result | Exception:
    os.chdir(request.directory)
    os.environ.clear()
    os.environ.update(request.variables)
    with request.output.open("wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        result = run_check(request.job)
        ctypes.CDLL(None).fflush(None)
        return result
    except Error as cause:
        return cause
    except Exception:
        return RuntimeError(traceback.format_exc())


def _serve(connection: Connection) -> NoReturn:
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        faulthandler.disable()
        warnings.simplefilter("ignore")  # Only the vendor may be blamed for what is printed.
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
        """Kills the child, and returns its exit status or negated signal number. Any launcher
        that it started sees its input close.
        """
        if self._status is None:
            os.kill(self.pid, signal.SIGKILL)
            self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            self.connection.close()
        return self._status

    def run(self, request: _Request, caller: Connection) -> Result | Exception:
        job = request.job
        # A proxy has the same timeout and gives a better diagnosis, so let it time out first.
        timeout = job.target.timeout * (2 if job.target.is_remote else 1)
        self.connection.send(request)
        size, since = 0, time.monotonic()
        while not (ready := wait([self.connection, caller], _POLL)):
            if job.trace.size() != size:
                size, since = job.trace.size(), time.monotonic()
            elif (silence := time.monotonic() - since) > timeout and (
                job.trace.position(job.target.id)[0] or silence > _BETWEEN_CALLS * timeout
            ):
                self.end()
                return _crash_result(job, job.check.rule, f"it hung for {timeout:g} s")
        if caller in ready:
            raise EOFError
        with suppress(EOFError, OSError):
            answer: Result | Exception = self.connection.recv()
            return answer
        if (status := self.end()) >= 0:
            return _crash_result(job, "4.2", f"it exited with status {status}")
        rule = "4.2" if status == -signal.SIGABRT else job.check.rule
        return _crash_result(job, rule, f"it crashed with {_signal_name(-status)}")


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def _crash_result(job: Job, rule: str, what: str) -> Result:
    finding = Finding(rule, f"{what} {job.trace.position(job.target.id)[1]}")
    return Result(job.check.name, "crashed", (*job.trace.findings(), finding))


def _with_output(result: Result, request: _Request) -> Result:
    output = "\n".join([*request.printed(), result.output])
    return replace(result, output=output.strip()[-_OUTPUT_SHOWN:])


def supervise() -> None:
    """Serves the caller on the descriptor that the command line names, until the caller
    disconnects.
    """
    caller = Connection(int(sys.argv[1]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    child, last = None, None
    with suppress(EOFError, OSError):
        while True:
            request: _Request = caller.recv()
            # The numerical checks share one process until one fails. Starting a driver or a
            # compiler for each would take longer than the checks themselves.
            run = None if request.job.check in CONTRACT_CHECKS else request.job.folder
            if child and (run is None or run != last):
                child.end()
                child = None
            child = child or _Child(caller)
            answer = child.run(request, caller)
            last = run if isinstance(answer, Result) and not answer.is_failure else None
            if last is None:
                child.end()
            if isinstance(answer, Result) and answer.is_failure:
                answer = _with_output(answer, request)
            elif (
                run is None and request.job.check.name != _STARVED and (lines := request.printed())
            ):
                (request.job.folder / PRINTED).write_text(
                    f"{lines[0]!r} in {request.job.check.name}"
                )
            caller.send(answer)
    if child:
        child.end()
