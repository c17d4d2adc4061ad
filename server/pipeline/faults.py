"""What a caller learns of a failure that nobody foresaw."""

import logging
from contextvars import ContextVar

from shutterline.camera.errors import ServerError

TELL_CAUSES = ContextVar("TELL_CAUSES", default=False)
"""A private server's only caller is its owner, and its log is not kept."""
log = logging.getLogger(__name__)


def unexpected(error: Exception, work: str) -> ServerError:
    """Logs it."""
    log.error("Failed on %s.", work, exc_info=error)
    if TELL_CAUSES.get():
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300].rstrip(".")
        return ServerError(f"The server failed on {work} ({cause}).")
    return ServerError(f"The server failed on {work}; its log has the cause.")
