"""What the commands print. It imports little, so that --help is instant."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""What would move the cursor, recolour or reorder the text, if a file's name held it."""


def say(text: str, file: TextIO | None = None) -> None:
    """One line."""
    file = file or sys.stdout
    text = CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
    # Programs that read a pipe on Windows agree on no encoding but ASCII.
    print(text.replace("×", "x") if os.name == "nt" and not file.isatty() else text, file=file)


def warn(text: str) -> None:
    say(text, sys.stderr)


def sentence_for(error: BaseException) -> str:
    from shutterline.camera.errors import ShutterlineError

    if isinstance(error, ShutterlineError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename2 or error.filename or 'Writing failed'}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    if isinstance(error, ModuleNotFoundError):
        return f"The package {error.name} is missing; install Shutterline with its extras again."
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:300].rstrip(".")
    return f"Shutterline failed ({cause}); SHUTTERLINE_DEBUG=1 shows where."


@contextmanager
def one_sentence_errors() -> Iterator[None]:
    """Around a whole command."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        yield
    except BrokenPipeError:
        os._exit(1)  # whoever read our output has seen enough
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("SHUTTERLINE_DEBUG"):
            raise
        warn(" ".join([sentence_for(error), *getattr(error, "__notes__", [])]))
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)
