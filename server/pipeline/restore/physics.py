"""A window of shots to its global-shutter frames."""

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.stream.settings import WINDOWS
from shutterline.server.pipeline.motion import Flow, flow
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.restore.candidates import (
    CANDIDATES,
    TO_NEXT,
    UNLINKED,
    Candidates,
    candidates,
)
from shutterline.server.pipeline.restore.deramp import Shot
from shutterline.server.pipeline.restore.velocity import (
    CORRECTIONS,
    DUTIES,
    Link,
    best_scale,
    echoes,
    velocity,
)

BLOCK = WINDOWS["restore"].block
SMEAR_MEASURED = (
    "The shutter or the frame interval is unknown, so the smear was measured from the frames."
)
SMEAR_UNKNOWN = (
    "The shutter or the frame interval is unknown and the frames show no clear smear, so any "
    "smear was left to the network; give --shutter and --fps."
)


def physics(
    shots: list[Shot], starts: list[float] | None, block: range
) -> tuple[list[Candidates], list[str]]:
    """The candidates for the shots in `block`, and a note if `starts` had to be done without."""
    white = max(
        max(float(np.quantile(shot.coarse[::2, ::2], 0.99)), 3 * float(shot.noise.mean()))
        for shot in shots
    )
    greys = [np.sqrt(shot.coarse.clip(0) / white) for shot in shots]
    # With no times, assume that rows expose all the time; the smear then says how far off that is.
    times = starts or [at * float(shots[0].exposures.max()) for at in range(len(shots))]

    onwards = [*each(flow, greys, greys[1:]), None]

    def motion(at: int) -> tuple[list[tuple[Shot, Flow] | None], Floats]:
        earlier = onwards[at - 1]
        flows = {at - 1: earlier and earlier.reversed(), at + 1: onwards[at]}
        links = [Link(found, times[other] - times[at]) for other, found in flows.items() if found]
        neighbours = [(shots[other], found) if found else None for other, found in flows.items()]
        return neighbours, velocity(shots[at], links)

    motions = dict(zip(block, each(motion, block), strict=True))
    scales = CORRECTIONS if starts else DUTIES
    evidence = each(lambda at: echoes(shots[at], motions[at][1], scales), block)
    measured = best_scale(np.sum(evidence, axis=0), scales)
    # Positions follow the stated timing wherever there is one: an echo can mislead, and comes
    # and goes with the scene. It then sets only the length of the blur to undo.
    duty, stretch = (1.0, measured or 1.0) if starts else (measured or 0.0, 1.0)

    def gather(at: int) -> Candidates:
        neighbours, speeds = motions[at]
        return candidates(shots[at], duty * speeds, stretch, neighbours, white)

    return each(gather, block), [] if starts else [SMEAR_MEASURED if measured else SMEAR_UNKNOWN]


def choose(window: list[Candidates], model: Model) -> Floats:
    """Let the network choose. It takes a whole block; frames that are missing link to nothing."""
    features = np.zeros((1, BLOCK, len(CANDIDATES), *window[0].unit.shape), np.float32)
    maps = np.zeros((1, BLOCK, *window[0].maps.shape), np.float32)
    each(Candidates.features, window, features[0])
    maps[0, : len(window)] = [frame.maps for frame in window]
    maps[0, len(window) - 1 :, TO_NEXT] = UNLINKED
    choices: Floats = model.run(features=features, maps=maps)[0]
    return choices
