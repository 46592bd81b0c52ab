"""Launchers: emulators, and scripts on this machine that behave as ssh and adb do."""

import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import splice
from splice import paths
from tests.remote.helpers import HOST, Order, eventually, is_running, lists, negation, order, script
from tests.support import native, oracles
from tests.support.branching import accumulator, tangle
from tests.support.models import adder, demo_model, random_inputs
from tests.support.timeouts import with_short_timeout

# Each joins its arguments for a shell in another directory, with few variables. Pipes on both
# sides stop any descriptor, and hide the signal that ends the command.
ELSEWHERE = 'cd "$(dirname "$0")/board" && shift'
SHELL = 'env -i PATH=/usr/bin:/bin sh -c "$*"'
MOCKS = {
    "ssh": f'{ELSEWHERE}; echo "Welcome to the board"; echo "A new host key" >&2\n'
    f"exec 3<&0; mkfifo in$$; cat <&3 >in$$ 2>/dev/null & {SHELL} <in$$ | cat; kill $! 2>/dev/null",
    # Old versions have one stream for output and errors, and it is a terminal.
    "adb": f'{ELSEWHERE}; exec {sys.executable} -S ../terminal.py "$*"',
}
TERMINAL = """
import os, pty, select, sys
child, terminal = pty.fork()
if child == 0:
    os.execve("/bin/sh", ["sh", "-c", sys.argv[1]], {"PATH": "/usr/bin:/bin"})
try:
    while True:
        for source in select.select([0, terminal], [], [])[0]:
            data = os.read(source, 1024) or sys.exit()
            while data:
                data = data[os.write(1 if source else terminal, data) :]
except OSError:
    pass
"""


@pytest.fixture(params=MOCKS)
def board(request, tmp_path, unruly):
    """A launcher for a directory that holds only splice-host and two vendors."""
    (tmp_path / "board").mkdir()
    (tmp_path / "terminal.py").write_text(TERMINAL)
    for file in (HOST, paths.vendor_dir() / "libsplice_vendor_reference.so", *unruly.iterdir()):
        shutil.copy(file, tmp_path / "board")
    return f"{script(tmp_path, 'mock', MOCKS[request.param])} board ./splice-host"


def test_a_board_runs_a_model_with_its_own_vendors(board):
    model = splice.load(demo_model(), launcher=board)
    assert {partition.vendor for partition in model.plan.partitions} == {"reference"}
    inputs = random_inputs(model)
    assert lists(model.run(*inputs)) == lists(splice.load(demo_model()).run(*inputs))
    with pytest.raises(splice.VendorError, match="no vendor 'cpu'; found: reference, unruly"):
        splice.load(demo_model(), ["cpu"], launcher=board)


def test_a_vendor_on_a_board_prints_and_crashes(board):
    model = splice.load(negation(), ["unruly"], launcher=board)
    assert lists(model.run(order(Order.PRINT))) == lists([-order(Order.PRINT)])
    with pytest.raises(splice.VendorError, match=r"unruly.*killed by SIGSEGV during Invoke"):
        model.run(order(Order.SEGFAULT))


@with_short_timeout
def test_a_hung_vendor_behind_a_launcher_ends_itself(tmp_path, unruly, timeout):
    body = f"exec 3<&0; {HOST} <&3 & echo $! > {tmp_path}/id; wait"
    launcher = [script(tmp_path, "splice-host-child", body)]
    model = splice.load(
        negation(), ["unruly"], library_dirs=[unruly], launcher=launcher, timeout=timeout
    )
    with pytest.raises(splice.VendorError, match="within the timeout"):
        model.run(order(Order.HANG))
    eventually(lambda: not is_running(int((tmp_path / "id").read_text())))


def test_some_vendors_on_a_board_and_the_rest_here(board):
    model = splice.load(adder(), ["unruly", "cpu"], launcher=board, isolate=["unruly"])
    assert [partition.vendor for partition in model.plan.partitions] == ["cpu"]
    with pytest.raises(splice.VendorError, match="there is no vendor 'cpu'"):
        splice.load(adder(), launcher=board, isolate=["cpu"])


def emulated(name, cpu):
    build = native.build(name)
    triple, qemu, _ = native.CROSS[name]
    host = build.directory / "dispatch_core" / "host" / "splice-host"
    command = [qemu, "-L", f"/usr/{triple}", "-cpu", cpu, str(host)]
    return {"launcher": shlex.join(command), "library_dirs": build.vendor_dirs}


@pytest.mark.parametrize(
    ("name", "cpu", "isa"), [("aarch64", "cortex-a76", "neon_dot"), ("armv7", "cortex-a15", "neon")]
)
def test_another_architecture_gives_the_same_results(name, cpu, isa):
    there = emulated(name, cpu)
    model = splice.load(demo_model(), ["cpu"], strict=True, **there)
    inputs = random_inputs(model)
    assert lists(model.run(*inputs)) == lists(splice.load(demo_model(), ["reference"]).run(*inputs))
    assert f"q8_depthwise_{isa}" in {time.kernel for time in model.bind().profile()}

    settings = {"options": {"demanding": {"async": 1, "chain": 8}}, "max_partition_ops": 2}
    for data, device in ((tangle(3), "demanding"), (accumulator(), "demanding:1")):
        model, expected = splice.load(data, [device], **settings, **there), splice.load(data)
        for seed in range(2):
            inputs = random_inputs(model, seed)
            for pair in zip(model.run(*inputs), expected.run(*inputs), strict=True):
                oracles.assert_close(*pair, 16)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("echo 'no route to the board' >&2; exit 255", "status 255.*no route to the board"),
        ("echo 'no such device'", "status 0 during start-up; it printed: no such device"),
        ("exec yes", "not Splice's protocol"),
        ("exec sleep 100", "did not finish start-up within the timeout of 1.5 s"),
        (
            r"printf '\365Sp\300\10\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\11\0\0\0\301ce\366'; read x",
            "it speaks protocol 9, and this Splice speaks [1-8];",
        ),
    ],
    ids=["refused", "silent", "babbling", "stuck", "newer"],
)
def test_a_launcher_that_fails_says_why(body, words, tmp_path):
    launcher = [script(tmp_path, "launch", body)]
    with pytest.raises(splice.VendorError, match=f"cannot start '.*launch splice-host'.*{words}"):
        splice.load(adder(), launcher=launcher, timeout=1.5 if "sleep" in body else None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"launcher": "no-such-launcher"}, "cannot start 'no-such-launcher splice-host': No such"),
        ({"launcher": ""}, "the launcher is empty"),
        ({"launcher": "env 'a"}, "cannot split the launcher"),
        ({"launcher": 3}, "launcher must be a list of strings"),
        ({"isolate": 3}, "isolate must be a list of strings"),
        ({"isolate": ["cup"]}, "there is no vendor 'cup'"),
        ({"timeout": 1}, "a timeout needs isolate or a launcher"),
        *(
            ({"isolate": True, "timeout": bad}, "timeout must be a number of seconds above 0")
            for bad in (0, -1, "1", float("nan"), True)
        ),
    ],
    ids=str,
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(splice.Error, match=words):
        splice.load(adder(), **arguments)


def test_missing_vendors_and_directories_are_named(tmp_path, hosted):
    with pytest.warns(splice.VendorWarning, match="absent: splice-host cannot read this library"):
        splice.load(adder(), library_dirs=[tmp_path / "absent"], timeout=float("inf"), **hosted)
    with pytest.raises(splice.VendorError, match=r"splice-host finds no vendors.*--library-dir"):
        splice.load(adder(), launcher=[shutil.copy(HOST, tmp_path)])


def test_the_program_explains_itself():
    assert "opens no network port" in native.run(HOST, "--help")
    assert native.run(HOST, "--version") == f"splice-host {splice.__version__}\n"
    done = subprocess.run([HOST], input=os.urandom(100_000), capture_output=True)
    assert (done.returncode, done.stderr) == (
        2,
        b"splice-host: its input is not Splice's protocol\n",
    )


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
@pytest.mark.parametrize(
    "options", [["--isolate"], ["--isolate-only", "unruly"], ["--launcher", "env"]], ids=" ".join
)
def test_commands_take_the_options(command, options, cli, saved, unruly, caplog):
    np.save("input.npy", order())
    own = {"run": ["--input", "input.npy"], "bench": ["--runs", "2"], "inspect": []}[command]
    vendor = "--vendors", "unruly", "--library-dir", unruly, "--option", "unruly.shutdown=1"
    outcome = cli(command, saved(negation()), *vendor, *options, *own, "--timeout", "30", "--json")
    assert "unruly" in str(outcome.json)
    assert "unruly printed: to standard output" in caplog.messages  # Only a proxy hears that.


def test_a_crash_is_one_line_on_the_command_line(cli, saved, unruly):
    np.save("fault.npy", order(Order.SEGFAULT))
    options = "--vendors", "unruly", "--library-dir", unruly, "--input", "fault.npy"
    outcome = cli("run", saved(negation()), *options, "--isolate")
    outcome.assert_refused("unruly: Invoke: its process was killed by SIGSEGV")
