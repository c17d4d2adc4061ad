"""How fast each file format decodes."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from shutterline.camera.layout import Layout
from shutterline.camera.packing import DEPTHS
from shutterline.client import Camera, open_clip
from tests.camera.files.makers import write_dng
from tests.camera.files.test_readers import WRITERS
from tests.running import SHARED, seconds, succeed


def readers():
    frames = np.random.default_rng(0).integers(1024, size=(8, 1024, 1280), dtype=np.uint16)

    def report(name, clip):
        took_s = seconds(lambda: [clip.pixels(at).shape for at in range(len(clip))], 3)
        print(f"{name}: {len(clip) * clip.pixels(0).size / took_s / 1e6:.0f} Mpixel/s")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for packing, depths in DEPTHS.items():
            for bits in (
                sorted({10, 12, 14} & set(depths))[packing[0] == "u" :: 1 + (packing[0] == "u")]
                or depths
            ):
                layout = Layout(1280, 1024, bits, packing)
                (folder / "a.raw").write_bytes(b"".join(map(layout.pack, frames >> 2)))
                report(
                    f"{packing} {bits}",
                    open_clip(
                        folder / "a.raw",
                        Camera(width=1280, height=1024, bits=bits, packing=packing),
                    ),
                )
        for name in WRITERS.keys() - {"lzw.tif", "fortran.npy"}:
            WRITERS[name](folder / name, frames)
            report(name, open_clip(folder / name))
        for number, frame in enumerate(frames):
            write_dng(folder / f"{number}.dng", frame, "RGGB", 12, (0, 0, 0, 0))
            (folder / f"{number}.pgm").write_bytes(
                b"P5 1280 1024 4095\n" + frame.astype(">u2").tobytes()
            )
        if (real := SHARED / "data/cameras/phantom/chart_colour_p10.cine").exists():
            report("packed 10-bit cine", open_clip(real))
        for pattern in ("*.dng", "*.pgm"):
            report(pattern, open_clip(folder / pattern))

        with (folder / "long.raw").open("wb") as file:
            file.truncate(2035 * 2560 * 1920 * 2)
        flags = (
            "--width=2560",
            "--height=1920",
            "--bits=12",
            "--frames=-3:",
            "--force",
            "-o",
            folder / "end.npy",
        )
        peak = (
            "from shutterline.client.cli import main; main(); "
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        convert = partial(succeed, "python", "-c", peak, "convert", folder / "long.raw", *flags)
        print(
            f"the last 3 frames of 20 GB: {seconds(convert):.2f} s, "
            f"{int(convert().split()[-1]) / 1e3:.0f} MB"
        )
