"""A user's real pairs of RSGR and global-shutter clips."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from shutterline.camera.errors import InputError
from shutterline.camera.files.opening import open_clip
from shutterline.camera.stream.frames import Stamp
from shutterline.camera.stream.readout import row_exposures
from shutterline.camera.stream.settings import Settings
from shutterline.models.data.simulation.rsgr_camera import ClipPair


class RealPairs:
    """Each folder with an `input/` has a `truth/` of the same size, and a `camera.toml`."""

    def __init__(self, folder: Path) -> None:
        self.clips = [
            (open_clip(path), open_clip(path.with_name("truth")))
            for path in sorted(folder.rglob("input/"))
        ]
        if not self.clips or any(
            (len(a), a.camera.layout.shape) != (len(b), b.camera.layout.shape)
            for a, b in self.clips
        ):
            raise InputError(
                f"{folder} must hold folders with input/ and truth/ clips of equal size and length."
            )

    def draw(self, rng: Generator, count: int) -> ClipPair:
        clip, twin = self.clips[rng.integers(len(self.clips))]
        if len(clip) < count:
            raise InputError(f"{clip.files[0].parent} has fewer than {count} frames.")
        settings = Settings.for_camera(clip.camera, task="restore", gain=1)
        positions = rng.integers(len(clip) - count + 1) + np.arange(count)
        readings = [clip.pixels(int(at)) for at in positions]
        truth = [
            Settings(camera=twin.camera.described()).light(twin.pixels(int(at))) for at in positions
        ]
        # Two cameras never have quite the same gain, and that is not the network's to learn.
        level = np.mean(
            [settings.light(frame).T / row_exposures(settings, Stamp(0)) for frame in readings]
        )
        return ClipPair(
            settings, readings, [frame * np.float32(level / np.mean(truth)) for frame in truth]
        )
