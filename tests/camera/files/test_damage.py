"""Damaged files get a clear refusal, in a process whose memory is capped."""

import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile

from shutterline.camera.errors import InputError
from shutterline.client import open_clip
from tests.camera.files.makers import write_dng, write_video
from tests.camera.files.test_readers import FRAMES, WRITERS

READ_ALL = """
import logging, resource, sys, warnings
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
logging.disable(); warnings.simplefilter("ignore")
from shutterline.client import InputError, open_clip
refused = 0
for path in Path(sys.argv[1]).glob("*/*"):
    try:
        clip = open_clip(path)
        for at in range(min(len(clip), 4)):
            clip.pixels(at)
    except InputError as error:
        assert "\\n" not in str(error) and not isinstance(error.__cause__, MemoryError), path
        refused += 1
print(refused)
"""
MAKERS = WRITERS | {
    "a.png": lambda path, frames: path.write_bytes(imagecodecs.png_encode(frames[0])),
    "a.pgm": lambda path, frames: path.write_bytes(
        b"P5 48 32 4095\n" + frames[0].astype(">u2").tobytes()
    ),
    "a.dng": lambda path, frames: write_dng(path, frames[0], "RGGB", 12, (0, 0, 0, 0)),
    "a.ome.tif": lambda path, frames: tifffile.imwrite(path, frames, photometric="minisblack"),
    "a.avi": lambda path, frames: write_video(path, frames, "ffv1", "gray16le", "gray16le"),
    "a.mkv": lambda path, frames: write_video(path, frames, "ffv1", "gray16le", "gray16le"),
}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such cap")
def test_truncated_and_corrupted_headers(tmp_path):
    rng = np.random.default_rng(0)
    for name, write in MAKERS.items():
        for trial in range(40):
            (folder := tmp_path / f"{name}-{trial}").mkdir()
            write(folder / name, FRAMES)
            path = (folder / name).with_suffix(".CIH") if "mraw" in name else folder / name
            data = bytearray(path.read_bytes())
            at = int(rng.integers(min(len(data), 250)))
            data[at : at + 4] = [b"\xff\xff\xff\x7f", bytes(4), b"9999", rng.bytes(4)][trial % 4]
            path.write_bytes(data[:at] if trial % 5 == 0 else data)
    done = subprocess.run(
        [sys.executable, "-c", READ_ALL, tmp_path], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 150


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 16, 0, 0, 0, 0)
    whole = imagecodecs.png_encode(FRAMES[0])
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.png", huge_png(), "exceeds limit|over the limit"),
        ("a.pgm", b"P5 999999 999999 255\n", "over the limit"),
        ("a.mcf", b"nac", "export as 16-bit raw TIFF"),
        ("a.cine", b"", "ends at byte 0"),
        ("a.mp4", b"#EXTM3U\n#EXTINF:1,\nother.ts\n", "damaged"),
        ("a.mraw", bytes(100), r"needs its \.cihx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(name, data, cause, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        open_clip(tmp_path / name)
