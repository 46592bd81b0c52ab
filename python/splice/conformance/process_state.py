"""Reads and sets the parts of a process that belong to the application (rule 3.8)."""

import ctypes
import fcntl
import locale
import os
import platform
import resource
import signal
import sys
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

_libc, _libm = ctypes.CDLL(None), ctypes.CDLL("libm.so.6")
_THREAD = Path("/proc/thread-self")
_SIGNALS = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
_LIMITS = {name: value for name, value in vars(resource).items() if name.startswith("RLIMIT_")}
_TIMERS = signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF
_ROUND_UPWARD = {"x86_64": 0x800}.get(platform.machine(), 0x400000)
_PR_GET_DUMPABLE, _PR_GET_TIMERSLACK = 3, 30

_random_state = ctypes.create_string_buffer(256)  # What the C library's `rand` works on.
_signal_stack = ctypes.create_string_buffer(1 << 17)


def _handler(number: int) -> int:
    action = (ctypes.c_void_p * 32)()  # Larger than a struct sigaction, which starts with this.
    _libc.sigaction(number, None, action)
    return action[0] or 0


def _alternate_stack() -> int:
    stack = (ctypes.c_void_p * 3)()
    _libc.sigaltstack(None, stack)
    return stack[0] or 0


def _environment() -> dict[object, object]:
    """C's, which `os.environ` does not follow."""
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(_libc, "environ")
    pairs = (
        os.fsdecode(each).partition("=")
        for each in takewhile(bool, map(entries.__getitem__, count()))
    )
    return {name: hash(value) for name, _, value in pairs}  # A value may be a secret.


def _stream(descriptor: int) -> object:
    try:
        about = os.fstat(descriptor)
        return about.st_dev, about.st_ino, fcntl.fcntl(descriptor, fcntl.F_GETFL)
    except OSError:
        return "closed"


def _floating_point() -> dict[object, object]:
    smallest = sys.float_info.min
    return {
        "rounding": _libm.fegetround(),
        "traps": _libm.fegetexcept(),
        "flushing to zero": (smallest / 4).hex() == "0x0.0p+0" or smallest / 4 * 4 != smallest,
    }


def snapshot() -> dict[str, object]:
    """The settings of the process and of the calling thread, by what a message calls them."""
    status = dict(line.split(":", 1) for line in (_THREAD / "status").read_text().splitlines())
    _libc.uselocale.restype = ctypes.c_void_p
    return {
        "the floating-point mode": _floating_point(),
        "a signal's handler": {_name(each): _handler(each) for each in _SIGNALS},
        "the signal mask": status["SigBlk"].strip(),
        "the signal stack": _alternate_stack(),
        "a timer": [signal.getitimer(timer) != (0, 0) for timer in _TIMERS],
        "the locale": (locale.setlocale(locale.LC_ALL), _libc.uselocale(None)),
        "the environment": _environment(),
        "the working directory": str(Path.cwd()),
        "the umask": status.get("Umask", "").strip(),
        "a resource limit": {name: resource.getrlimit(limit) for name, limit in _LIMITS.items()},
        "the state of rand": hash(_random_state.raw),
        "a standard stream": {number: _stream(number) for number in range(3)},
        "the thread's name": status["Name"].strip(),
        "the thread's priority": (os.getpriority(os.PRIO_PROCESS, 0), os.sched_getscheduler(0)),
        "the thread's affinity": sorted(os.sched_getaffinity(0)),
        "the thread's timer slack": _libc.prctl(_PR_GET_TIMERSLACK, 0, 0, 0, 0),
        "whether it may dump core": _libc.prctl(_PR_GET_DUMPABLE, 0, 0, 0, 0),
    }


def _name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def describe_change(before: object, after: object) -> str:
    if isinstance(before, dict) and isinstance(after, dict):
        return ", ".join(str(key) for key in before | after if before.get(key) != after.get(key))
    return "" if before == after else f"it was {before}, and is {after}"


def make_usual() -> None:
    """Sets what a C program starts with, where Python has changed it."""
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    locale.setlocale(locale.LC_ALL, "C")
    os.environ["LC_ALL"] = "C.UTF-8"  # So that adopting the user's locale is a change.
    os.environ.pop("OPENBLAS_NUM_THREADS", None)
    _libc.initstate(1, _random_state, ctypes.c_size_t(len(_random_state)))
    for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_MEMLOCK):  # Leave room to raise them.
        soft, hard = resource.getrlimit(limit)
        resource.setrlimit(limit, (min(soft, hard) // 2 if soft > 0 else 1 << 20, hard))


def make_unusual() -> None:
    """Gives each setting a value that a vendor would not think of."""
    make_usual()
    with suppress(locale.Error):
        locale.setlocale(locale.LC_ALL, "C.UTF-8")
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGUSR1, signal.SIGALRM, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    stack = (ctypes.c_size_t * 3)(ctypes.addressof(_signal_stack), 0, len(_signal_stack))
    _libc.sigaltstack(stack, None)
    os.umask(0o037)
    os.nice(1)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    _libm.fesetround(_ROUND_UPWARD)


def _descriptors() -> list[int]:
    return sorted(int(each.name) for each in (_THREAD / "fd").iterdir())


def inherited_descriptors() -> dict[int, str]:
    """Those that a program started with `exec` would get, and what each names."""
    found = {}
    for number in _descriptors():
        with suppress(OSError):
            if os.get_inheritable(number):
                found[number] = str((_THREAD / "fd" / str(number)).readlink())
    return found


class Decoys:
    """Descriptors that take the numbers which a vendor has closed, as an application's would."""

    def __init__(self) -> None:
        self._file = os.memfd_create("splice-decoy")
        self._identity, self._numbers = _stream(self._file), list[int]()

    def fill_gaps(self) -> None:
        highest = _descriptors()[-1]
        while len(self._numbers) < 300:
            if (number := os.dup(self._file)) > highest:
                os.close(number)
                return
            self._numbers.append(number)

    def are_intact(self) -> bool:
        return all(_stream(number) == self._identity for number in self._numbers)


def start_zombie() -> int:
    """Forks a child that exits at once, and returns its id once it has."""
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    return child


def children() -> set[int]:
    found = set()
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == os.getpid():
                found.add(int(path.parent.name))
    return found
