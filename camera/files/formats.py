"""Which module reads and writes each extension. They load on demand: some are slow to import."""

from importlib import import_module
from pathlib import Path
from typing import Any

from shutterline.camera.errors import InputError

EXTENSIONS = {
    "raw": ".raw .bin .dat .raw8 .raw10 .raw12 .raw16",
    "npy": ".npy",
    "tiff": ".tif .tiff .btf .tf8",
    "picture": ".png .pgm .jpg .jpeg .bmp",
    "dng": ".dng .cr2 .cr3 .nef .nrw .arw .orf .rw2 .pef .raf .srw .3fr .iiq",
    "cine": ".cine",
    "mraw": ".mraw .cih .cihx",
    "video": ".mp4 .mov .mkv .avi .m4v",
}
MODULES = {suffix: module for module, suffixes in EXTENSIONS.items() for suffix in suffixes.split()}


def module_for(path: Path) -> Any:
    """Anything unknown is taken for bare frames, which need a full description."""
    suffix = path.suffix.lower()
    if suffix == ".mcf":
        raise InputError("nac .mcf files have no public layout; export as 16-bit raw TIFF.")
    try:
        return import_module(f"shutterline.camera.files.{MODULES.get(suffix, 'raw')}")
    except ModuleNotFoundError as missing:
        if missing.name != "av":
            raise
        raise InputError("Video files need the video extra; install it.") from None
