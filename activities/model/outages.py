"""How long to wait when the API is away or crowded, and when to give up."""

import random
import time

from activities.holding import Hold
from activities.model.api import Failure
from activities.scope import Scope
from retinue.settings import credentials_fingerprint
from retinue.store import pauses
from retinue.store.database import Db

_LONGEST_BACKOFF = 30
# Rate limits are by the minute. After this, other callers find out for themselves whether they must still wait.
_LONGEST_PAUSE = 60


def shared_pause(db: Db, scope: Scope, model: str) -> Hold | None:
    pause = None if scope.run.options.rehearse else pauses.remaining(db, _account(model))
    if pause is None or pause[0] > min(scope.seconds_left, scope.job.patience.total_seconds()):
        return None
    # The spread keeps the whole fan-out from coming back in the same instant.
    return Hold(pause[1], pause[0] + random.uniform(0, 0.3))


def wait_out(db: Db, scope: Scope, model: str, failure: Failure, since: float, failures: int) -> Hold | str:
    """The wait before the next attempt, or else why there will be none."""
    now, patience = time.time(), scope.job.patience
    left = since + patience.total_seconds() - now
    backoff = min(0.5 * 2 ** min(failures, 10), _LONGEST_BACKOFF) * random.uniform(0.75, 1)
    asked = failure.retry_after or 0
    if failure.kind == "crowded":
        pause = min(asked or min(backoff / 2, 5), _LONGEST_PAUSE)
        pauses.extend(db, _account(model), now + pause, f"waiting: {failure.reason}")
    if left <= asked or scope.overdue:
        return f"{failure.reason}; " + (scope.overdue or f"patience is {patience}")
    # A caller that keeps failing waits longer than the shared pause, so that it cannot keep the others out.
    delay = min(asked + backoff, left)
    return Hold(f"waiting: {failure.reason}; attempt {failures + 2} in {delay:.0f} s", delay)


def _account(model: str) -> str:
    return f"{model} {credentials_fingerprint()}"
