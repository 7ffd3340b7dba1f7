"""Waiting without holding an activity slot: the attempt fails, and Temporal tries again when it is told to."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory


@dataclass(frozen=True)
class Hold:
    why: str
    # None is for a wait of unknown length, which is looked at less often as it goes on.
    seconds: float | None = None

    def error(self, longest: float = 60) -> ApplicationError:
        seconds = min(0.1 * activity.info().attempt, 2) if self.seconds is None else self.seconds
        return ApplicationError(
            self.why,
            type="Waiting",
            next_retry_delay=timedelta(seconds=min(max(seconds, 0.05), longest)),
            category=ApplicationErrorCategory.BENIGN,
        )
