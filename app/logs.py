"""Logs on standard error: text for a person at a terminal, and else one JSON object a line."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Literal

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
FIELDS = ("method", "route", "status", "seconds")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **{name: getattr(record, name, None) for name in FIELDS},
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


def configure_logs(style: Literal["json", "text"] | None) -> None:
    handler = logging.StreamHandler()
    as_text = style == "text" if style else sys.stderr.isatty()
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(message)s") if as_text else JsonFormatter()
    )
    logging.basicConfig(handlers=[handler], force=True)
    for name in ("deepcf", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
