"""The Mini-ISP on clean photos, beside OpenCV's edge-aware demosaic."""

import cv2
import numpy as np

from shutterline.camera.colour import encode, from_srgb
from shutterline.camera.description import Camera
from shutterline.camera.mosaic import mosaic
from shutterline.camera.stream.settings import Settings
from shutterline.models.data.sources.photos import Photos, open_photo, random_camera_from_srgb
from shutterline.models.scoring.measures import psnr
from shutterline.server.pipeline.develop import develop
from shutterline.server.pipeline.registry.model import Model

BALANCE = np.array([2.0, 1, 1.6])
WHITE = 65_535
BORDER = np.s_[None, 4:-4, 4:-4]
"""Left out, because OpenCV treats it crudely."""


def score_isp(photos: Photos, model: Model) -> dict[str, float]:
    """PSNR of the 8-bit picture. Both get the exact balance and matrix."""
    rng = np.random.default_rng(0)
    scores = []
    for path in photos.paths:
        truth = np.asarray(open_photo(path)) / 255
        camera_from_srgb = random_camera_from_srgb(rng)
        matrix = np.linalg.inv(camera_from_srgb)
        balanced = mosaic(from_srgb(truth) @ camera_from_srgb.T) * WHITE
        signal = balanced / mosaic(np.broadcast_to(BALANCE, truth.shape))
        facts = {
            "width": truth.shape[1],
            "height": truth.shape[0],
            "bits": 16,
            "pattern": "RGGB",
            "white_balance": BALANCE,
            "colour_matrix": matrix,
        }
        ours = develop(
            signal.astype(np.float32)[None],
            [1],
            Settings(camera=Camera.model_validate(facts)),
            model,
        )[0]
        theirs = cv2.cvtColor(
            balanced.round().clip(0, WHITE).astype(np.uint16), cv2.COLOR_BayerRGGB2RGB_EA
        )
        theirs = encode((theirs @ matrix.T / WHITE).astype(np.float32), 8)
        scores.append([psnr(picture[BORDER] / 255, truth[BORDER]) for picture in (ours, theirs)])
    return dict(
        zip(("psnr_db", "opencv_edge_aware_psnr_db"), np.mean(scores, 0).tolist(), strict=True)
    )
