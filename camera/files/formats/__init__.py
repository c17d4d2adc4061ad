"""Which module reads and writes each kind of file. They load on demand: some are slow to import."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from shutterline.camera.errors import InputError

EXTENSIONS = {
    "raw": ".raw .bin .dat .raw8 .raw10 .raw12 .raw16",
    "npy": ".npy",
    "tiff": ".tif .tiff .btf .tf8 .stk .lsm",
    "picture": ".png .pgm .jpg .jpeg .bmp",
    "dng": ".dng .cr2 .cr3 .nef .nrw .arw .orf .rw2 .pef .raf .srw .3fr .iiq",
    "cine": ".cine",
    "mraw": ".mraw .cih .cihx",
    "seq": ".seq",
    "video": ".mp4 .mov .mkv .avi .m4v",
}
MODULES = {suffix: module for module, suffixes in EXTENSIONS.items() for suffix in suffixes.split()}
SIGNATURES = {
    "npy": rb"\x93NUMPY",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "picture": rb"\x89PNG\r\n|\xff\xd8\xff.{3}(JFIF|Exif)|P5\s+(#|\d+\s+\d+\s)",
    "cine": rb"CI,\0",
    "seq": rb"\xed\xfe\0\0",
    "video": rb"RIFF.{4}AVI |.{4}ftyp|\x1aE\xdf\xa3",
}
"""How the files that we read begin, whatever they are called."""
FOREIGN = {
    "nac": (".mcf", None),
    "HDF5": (".h5 .hdf5", rb"\x89HDF"),
    "MATLAB": (".mat", rb"MATLAB \d"),
    "FITS": (".fits .fit .fts", rb"SIMPLE  ="),
    "ZIP": (".zip .npz", rb"PK\x03\x04"),
    "gzip": (".gz", None),
    "GIF": (".gif", rb"GIF8[79]a"),
    "WebP": (".webp", rb"RIFF.{4}WEBP"),
    "PPM": (".ppm .pnm", rb"P6\s+(#|\d+\s+\d+\s)"),
    "SER": (".ser", rb"LUCAM-RECORDER"),
    "Andor": (".sif", rb"Andor Technology"),
    "Hamamatsu": (".dcimg .his", rb"DCIMG"),
    "LaVision": (".im7 .ims .imx", None),
    "Nikon": (".nd2", rb"\xda\xce\xbe\x0a"),
    "PCO": (".b16 .pcoraw", rb"PCO-"),
    "Princeton Instruments": (".spe", None),
    "Zeiss": (".czi", rb"ZISRAW"),
}
"""The extensions and the first bytes of containers that we do not read."""


def load(module: str) -> Any:
    try:
        return import_module(f"{__name__}.{module}")
    except ModuleNotFoundError as missing:
        if missing.name != "av":
            raise
        raise InputError("Video files need the video extra; install it.") from None


def format_of(path: Path, *, has_header: bool = False) -> str:
    """What is no known container is bare frames, as is one whose header the user has measured."""
    suffix = path.suffix.lower()
    module = MODULES.get(suffix, "raw")
    if module != "raw" or has_header:
        return module
    with path.open("rb") as file:
        start = file.read(32)
    for module, signature in SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return module
    for name, (suffixes, mark) in FOREIGN.items():
        if suffix in suffixes.split() or (mark and re.match(mark, start, re.DOTALL)):
            raise InputError(
                f"{path} is a {name} file, which cannot be read; export as 16-bit raw TIFF, or if "
                "bare frames follow its header, give --header."
            )
    return "raw"


def writer_for(path: Path) -> Any:
    return load(MODULES[path.suffix.lower()])
