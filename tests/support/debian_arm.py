"""Debian's arm64 packages, unpacked into a folder that qemu can use as its root."""

import re
import tempfile
from pathlib import Path

from tests.support.native import run

RELEASE, KEYRING = "trixie", "/usr/share/keyrings/debian-archive-keyring.gpg"


def _mirror():
    listed = run("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)")
    found = re.search(r"^Debian (\S+)$", listed, re.MULTILINE)
    if not found:
        raise RuntimeError("apt knows no Debian mirror; on Debian, run apt-get update")
    return found[1]


def unpack(packages, root):
    """Downloads with an apt state of its own, so the machine's packages are not touched. The file
    `version` in `root` has the first package's version.
    """
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        state = Path(scratch)
        for folder in ("lists/partial", "archives/partial", "root"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        mirror = f"deb [signed-by={KEYRING}] {_mirror()}"
        (state / "sources").write_text(
            f"{mirror} {RELEASE} main\n{mirror} {RELEASE}-backports main\n"
        )
        settings = {
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Etc::sourcelist": state / "sources",
            "Dir::Etc::sourceparts": "-",
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
        }
        apt = ["apt-get", *(f"--option={key}={value}" for key, value in settings.items())]
        run(*apt, "update")
        choice = "--no-install-recommends", f"--target-release={RELEASE}-backports"
        run(*apt, "install", "--yes", "--download-only", *choice, *packages)
        for package in state.glob("archives/*.deb"):
            run("dpkg-deb", "--extract", package, state / "root")
        [first] = state.glob(f"archives/{packages[0]}_*.deb")
        (state / "root/version").write_text(run("dpkg-deb", "--field", first, "Version"))
        (state / "root/lib").symlink_to("usr/lib")
        (state / "root").rename(root)
