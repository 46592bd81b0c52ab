"""Remakes docs/inspect.png: `./dev python -m tests.reports.picture`."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

import splice
from splice.demo import network
from splice.graph.tflite_writer import write_tflite
from tests.reports.browser import Browser

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "inspect.png"
_SHARES = {"ethos_u_sim": range(4), "mali_opencl": range(4, 11)}


def main():
    pins = {index: vendor for vendor, share in _SHARES.items() for index in share}
    with tempfile.TemporaryDirectory() as folder, Browser() as browser:
        model, page = Path(folder, "demo.splice"), Path(folder, "demo.html")
        with splice.load(write_tflite(network.quantized_graph()), ["cpu"], pin=pins) as loaded:
            loaded.save(model)
        command = [sys.executable, "-m", "splice", "inspect", model, "--html", page]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        browser.open(page, 1240, 720)
        picture = Image.open(io.BytesIO(browser.screenshot())).convert("RGB")
    picture.quantize(255, Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)
    print(f"Wrote {PICTURE}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
