"""One JSON object a line. Whatever is logged for a call carries its id."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

STREAM_ID: ContextVar[str | None] = ContextVar("STREAM_ID", default=None)


class JsonLines(logging.Formatter):
    """Facts given as `extra={"facts": {...}}` become fields."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "stream": STREAM_ID.get(),
            **getattr(record, "facts", {}),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({key: value for key, value in fields.items() if value is not None})


def start_logging(level: int) -> None:
    (handler := logging.StreamHandler()).setFormatter(JsonLines())
    logging.basicConfig(level=level, handlers=[handler])
