"""Times, as people type them."""

import re
from fractions import Fraction

NUMBER = r"(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:e[-+]?\d{1,2})?"
TIME = re.compile(rf"({NUMBER})(?:/({NUMBER})(k?))?(?:([mμun]?)(s|sec))?")
PREFIXES = {"": 1, "m": 10**3, "u": 10**6, "μ": 10**6, "n": 10**9}


def parse_seconds(text: str) -> float:
    """1/10000, 1/10k, 100us, 100 µs, 0.1ms and 0.0001s all give exactly the same float."""
    typed = "".join(text.casefold().split())
    match = TIME.fullmatch(re.sub(r"(/\d+),(?=000)", r"\1", typed))
    if not match or Fraction(match[2] or 1) == 0:
        raise ValueError("write a time like 1/10000, 1/10k, 100us, 0.1ms or 0.0001s")
    count, divisor, thousand, prefix, unit = match.groups("")
    seconds = (
        Fraction(count) / Fraction(divisor or 1) / (1000 if thousand else 1) / PREFIXES[prefix]
    )
    if seconds >= 1 and not unit and not divisor:
        raise ValueError(f"it could mean 1/{count}, {count}us or {count}s, so write which")
    return float(seconds)


def format_seconds(seconds: float) -> str:
    """As a shutter speed: 1/10000 s."""
    return f"1/{1 / seconds:.6g} s" if 0 < seconds < 1 else f"{seconds:g} s"
