"""Log lines on standard error, from Retinue and from the libraries beneath it."""

import logging
import os
import sys
from contextlib import suppress

import structlog

from retinue.settings import without_secrets


class _Lines:
    """A full disk must not turn a log line into a failure, and no line may hold a secret."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            os.write(2, without_secrets(text).encode(errors="replace"))

    def flush(self) -> None:
        pass


def configure_logs() -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,  # It leaves out local variables.
    ]
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if os.environ.get("RETINUE_LOG_FORMAT", "").lower() != "json":
        plain = structlog.dev.plain_traceback
        renderer = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), exception_formatter=plain)
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(_Lines()),  # type: ignore[arg-type]
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(_Lines())
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
