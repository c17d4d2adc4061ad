"""GenICam pixel format names, as a shorthand for pattern, bits and packing."""

import re

from shutterline.camera.errors import InputError

NAME = re.compile(r"(?:mono|bayer(rg|gr|gb|bg))(8|10|12|14|16)(p|packed)?")
PATTERNS = {None: "mono", "rg": "RGGB", "gr": "GRBG", "gb": "GBRG", "bg": "BGGR"}


def expand(name: str) -> dict[str, str]:
    if not (match := NAME.fullmatch(name.strip().lower().replace(" ", ""))):
        raise InputError(
            f"{name!r} is not a pixel format like Mono8, BayerRG12, BayerRG12p or BayerRG12Packed."
        )
    colours, bits, packed = match.groups()
    packing = {"p": "pfnc", "packed": "gige", None: "u8" if bits == "8" else "u16le"}[packed]
    return {"pattern": PATTERNS[colours], "bits": bits, "packing": packing}
