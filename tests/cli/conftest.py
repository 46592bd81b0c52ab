import json
import sys
from dataclasses import dataclass

import pytest

from splice.cli.app import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def assert_refused(self, words):
        assert (self.status, self.out) == (2, "")
        assert words in self.err


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["splice", *map(str, arguments)])
        with pytest.raises(SystemExit) as raised:
            main()
        return Outcome(raised.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def saved(tmp_path):
    def save(data, name="model.tflite"):
        (tmp_path / name).write_bytes(data)
        return name

    return save
