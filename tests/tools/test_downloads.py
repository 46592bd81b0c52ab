"""The downloads of `./dev models`, from a server on this machine."""

import hashlib
import http.server
import io
import subprocess
import threading
import zipfile

import pytest

from tests.support.needs import ROOT, SHARED, need_shared
from tools import downloads

MODEL = b"the bytes of a model"
IN_REPOSITORY = {
    "repository": "maker/zoo",
    "commit": "abc",
    "path": "a b/model.tflite",
    "sha256": hashlib.sha256(MODEL).hexdigest(),
    "licence": "MIT",
}
PLACE = "/maker/zoo/raw/abc/a%20b/model.tflite"


@pytest.fixture
def server(monkeypatch):
    """It serves `pages`, and logs what is `asked` for. A page that is text is a redirection."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            own.asked.append(self.path)
            page = own.pages.get(self.path)
            self.send_response({bytes: 200, str: 302}.get(type(page), 404))
            self.send_header("Content-Type", "text/html")
            if isinstance(page, str):
                self.send_header("Location", page)
            self.end_headers()
            self.wfile.write(page if isinstance(page, bytes) else b"")

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.pages, own.asked, own.url = {}, [], f"http://127.0.0.1:{own.server_port}"
        monkeypatch.setenv("PIP_INDEX_URL", f"{own.url}/simple")
        monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
        monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
        thread = threading.Thread(target=own.serve_forever, args=[0.01])
        thread.start()
        yield own
        own.shutdown()
        thread.join()


def download(server, folder, **entries):
    return list(downloads.download_all(entries, folder, server.url))


def test_a_file_is_downloaded_once_and_again_if_it_is_damaged(server, tmp_path):
    server.pages = {PLACE: "/large-files/1", "/large-files/1": MODEL}
    for requests in (2, 2):
        assert download(server, tmp_path, model=IN_REPOSITORY) == []
        assert len(server.asked) == requests
    (tmp_path / "model").write_bytes(MODEL[:5])
    assert download(server, tmp_path, model=IN_REPOSITORY) == []
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", MODEL)]


def test_a_failure_is_named_and_leaves_no_file_and_the_others_are_downloaded(server, tmp_path):
    server.pages = {PLACE: MODEL, PLACE.replace("abc", "changed"): MODEL[:-1]}
    gone, changed = ({**IN_REPOSITORY, "commit": commit} for commit in ("gone", "changed"))
    first, second = download(server, tmp_path, gone=gone, changed=changed, model=IN_REPOSITORY)
    assert first.startswith(f"gone: cannot get {server.url}/maker/zoo/raw/gone/")
    assert "404" in first
    assert second.startswith("changed: its SHA-256 is ")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_file_in_a_python_package(server, tmp_path):
    wheel, name = io.BytesIO(), "zoo-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("zoo/model.onnx", MODEL)
        archive.writestr(
            "zoo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: zoo\nVersion: 1.0"
        )
        archive.writestr("zoo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0")
    server.pages = {
        "/simple/zoo/": f'<a href="/{name}">{name}</a>'.encode(),
        f"/{name}": wheel.getvalue(),
    }
    entry = {**IN_REPOSITORY, "package": "zoo==1.0", "path": "zoo/model.onnx"}
    failures = download(server, tmp_path, model=entry, moved={**entry, "path": "model.onnx"})
    assert failures == [f"moved: {name} has no model.onnx"]
    assert (tmp_path / "model").read_bytes() == MODEL


def test_the_command_gets_the_real_files(server, tmp_path):
    for name, entry in downloads.manifest().items():
        if "package" in entry:  # The server is no index of these, so they are there already.
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(need_shared(name).read_bytes())
        else:
            place = f"/{entry['repository']}/raw/{entry['commit']}/{entry['path']}"
            server.pages[place] = need_shared(name).read_bytes()
    command = [ROOT / "dev", "models", "public", "--folder", tmp_path, "--server", server.url]
    absent = server.pages.pop(place)
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("./dev models: "), name in done.stderr) == (
        1,
        1,
        True,
    )
    server.pages[place] = absent
    assert subprocess.run(command, capture_output=True).returncode == 0
    for name in downloads.manifest():
        assert (tmp_path / name).read_bytes() == need_shared(name).read_bytes()


def test_a_file_that_is_not_shared_is_found_in_the_folder_of_models(tmp_path, monkeypatch):
    monkeypatch.setenv("SPLICE_MODELS", str(tmp_path))
    (tmp_path / "only-here").touch()
    assert not (SHARED / "only-here").exists()
    assert need_shared("only-here") == tmp_path / "only-here"
