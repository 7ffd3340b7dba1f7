"""Jobs on Temporal Schedules. A schedule runs the revision that was saved when it was added."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel
from temporalio import client as temporal
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest
from temporalio.service import RPCError, RPCStatusCode

from retinue.client.clock_changes import amendments
from retinue.client.runs import Retinue
from retinue.client.workflows import plain_errors, start_arguments
from retinue.contracts import names
from retinue.contracts.messages import RunInput
from retinue.errors import BadInput, RetinueError
from retinue.jobs.job import Options, Revision, Schedule
from retinue.jobs.job_file import check_job
from retinue.reports.closing import PAUSED
from retinue.store import blobs, deliveries, jobs, runs
from retinue.text import one_line, slug

_PREFIX = "retinue-"
_MONTH, _MOST_RUNS = timedelta(days=31), 50_000
_START_SECONDS = 10
Action = Literal["pause", "resume", "remove"]


class ScheduleView(BaseModel):
    name: str
    file: Path | None
    when: str
    paused: bool
    # Why it paused itself.
    note: str | None
    runs_per_month: int
    worst_monthly_cost_usd: float
    rehearsal: bool
    next_runs: list[datetime]
    last_run: str | None
    last_status: str | None
    # Why the last run's report has not been sent.
    undelivered: list[str]


async def add(retinue: Retinue, revision: Revision, *, rehearse: bool = False) -> ScheduleView:
    """Adding a job again updates its schedule."""
    job = revision.job
    if job.schedule is None:
        raise BadInput(f"{revision.origin} has no schedule. Add one, such as `schedule: {{every: 6h}}`.")
    check_job(revision, Options())
    client = await retinue.temporal(to_spend=not rehearse)
    for other in await listed(retinue):
        if other.name != job.name and other.file == revision.origin:
            raise BadInput(f"This file is scheduled as {other.name!r}. Remove that first, or both would run.")
    with retinue.store.writing() as db:
        digest = jobs.save(db, revision)
    schedule = temporal.Schedule(
        action=temporal.ScheduleActionStartWorkflow(
            **start_arguments(retinue.settings, job, digest, rehearse=rehearse, schedule=_id(job.name)),
            id=_id(job.name).removeprefix(_PREFIX),
        ),
        spec=_spec(job.schedule),
        # All the times that were missed fall due at once. The first starts a run, and the rest overlap with it.
        policy=temporal.SchedulePolicy(overlap=temporal.ScheduleOverlapPolicy.SKIP, catchup_window=timedelta(days=365)),
    )

    async def replace(current: temporal.ScheduleUpdateInput) -> temporal.ScheduleUpdate:
        earlier, _ = await _job_of(retinue, client, current.description)
        if earlier and earlier.origin != revision.origin:
            raise BadInput(f"{earlier.origin} has a schedule called {job.name!r}. Remove it, or rename this job.")
        schedule.state = current.description.schedule.state
        return temporal.ScheduleUpdate(schedule)

    async with _errors(job.name):
        try:
            handle = await client.create_schedule(_id(job.name), schedule)
        except temporal.ScheduleAlreadyRunningError:
            await (handle := client.get_schedule_handle(_id(job.name))).update(replace)
        if job.schedule.cron:
            await handle.update(_allow_for_clock_changes)
        return await _view(retinue, client, handle)


async def listed(retinue: Retinue) -> list[ScheduleView]:
    client, views = await retinue.temporal(), []
    # Temporal's own list lags behind by seconds, so the store says which names to ask about.
    with retinue.store.reading() as db:
        candidates = jobs.scheduled_names(db)
    with plain_errors():
        for name in candidates:
            try:
                views.append(await _view(retinue, client, client.get_schedule_handle(_id(name))))
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
    return views


async def act(retinue: Retinue, name: str, action: Action) -> None:
    handle = (await retinue.temporal()).get_schedule_handle(_id(name))
    async with _errors(name):
        await getattr(handle, {"resume": "unpause", "remove": "delete"}.get(action, action))()


async def trigger(retinue: Retinue, name: str) -> str | None:
    """Returns the new run's id, once it is in the store. None means that no worker has opened one yet."""
    handle = (await retinue.temporal()).get_schedule_handle(_id(name))
    async with _errors(name):
        before = (await handle.describe()).info
        if before.recent_actions:  # A run is named by the second in which it was due.
            await asyncio.sleep(min(before.recent_actions[-1].scheduled_at.timestamp() + 1 - time.time(), 1))
        await handle.trigger()
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            info = (await handle.describe()).info
            if info.num_actions_skipped_overlap > before.num_actions_skipped_overlap:
                raise RetinueError(f"The last run of {name} is still going, so no other was started.")
            if info.num_actions > before.num_actions and (run_id := _last_run(info)):
                with retinue.store.reading() as db:
                    if runs.find(db, run_id):
                        return run_id
            await asyncio.sleep(0.05)
    return None


def _last_run(info: temporal.ScheduleInfo) -> str | None:
    action = info.recent_actions[-1].action if info.recent_actions else None
    return action.workflow_id if isinstance(action, temporal.ScheduleActionExecutionStartWorkflow) else None


def _id(name: str) -> str:
    return _PREFIX + (name if name == slug(name, 60) else f"{slug(name) or 'job'}-{blobs.digest_of(name)[:6]}")


def _allow_for_clock_changes(current: temporal.ScheduleUpdateInput) -> temporal.ScheduleUpdate | None:
    """Works from the server's own reading of the cron line."""
    schedule = current.description.schedule
    spec = schedule.spec
    added, spec.skip = amendments(spec.calendars, ZoneInfo(spec.time_zone_name or "UTC"), datetime.now())
    spec.calendars = [*spec.calendars, *added]
    return temporal.ScheduleUpdate(schedule) if added else None


async def _runs_in_a_month(client: temporal.Client, description: temporal.ScheduleDescription) -> int:
    """In the 31 days from its next run."""
    spec, upcoming = description.schedule.spec, description.info.next_action_times
    if spec.intervals or not upcoming:
        return sum(math.ceil(_MONTH / interval.every) for interval in spec.intervals)
    request = ListScheduleMatchingTimesRequest(namespace=client.namespace, schedule_id=description.id)
    request.start_time.FromDatetime(upcoming[0] - timedelta(seconds=1))
    request.end_time.FromDatetime(upcoming[0] + _MONTH - timedelta(seconds=1))
    total = 0
    while total < _MOST_RUNS and (
        times := (await client.workflow_service.list_schedule_matching_times(request)).start_time
    ):
        total += len(times)  # The server gives a page at a time.
        request.start_time.CopyFrom(times[-1])
    return total


def _spec(schedule: Schedule) -> temporal.ScheduleSpec:
    if schedule.every:
        return temporal.ScheduleSpec(intervals=[temporal.ScheduleIntervalSpec(every=schedule.every)])
    return temporal.ScheduleSpec(cron_expressions=[schedule.cron or ""], time_zone_name=schedule.timezone)


async def _job_of(
    retinue: Retinue, client: temporal.Client, description: temporal.ScheduleDescription
) -> tuple[Revision | None, RunInput]:
    action = description.schedule.action
    if not isinstance(action, temporal.ScheduleActionStartWorkflow) or action.workflow != names.COORDINATOR:
        raise BadInput(f"The schedule {description.id} is not Retinue's. Rename the job.")
    [start] = await client.data_converter.decode(action.args, [RunInput])
    with retinue.store.reading() as db:
        return (jobs.load(db, start.revision) if jobs.exists(db, start.revision) else None), start


async def _view(retinue: Retinue, client: temporal.Client, handle: temporal.ScheduleHandle) -> ScheduleView:
    description = await handle.describe()
    revision, start = await _job_of(retinue, client, description)
    job = revision.job if revision else None
    when, a_month = job.schedule if job else None, await _runs_in_a_month(client, description)
    worst = min(a_month * job.budget, job.monthly_budget or math.inf) if job and not start.rehearse else 0
    last_run = _last_run(description.info)
    with retinue.store.reading() as db:
        last = runs.find(db, last_run or "")
        unsent = [f"{each.target}: {each.error}" for each in deliveries.of(db, last_run or "") if each.error]
    return ScheduleView(
        name=start.job,
        when="unknown" if when is None else f"every {when.every}" if when.every else f"{when.cron} {when.timezone}",
        paused=description.schedule.state.paused,
        note=description.schedule.state.note if PAUSED in (description.schedule.state.note or "") else None,
        runs_per_month=a_month,
        worst_monthly_cost_usd=worst,
        rehearsal=start.rehearse,
        next_runs=description.info.next_action_times[:3],
        file=revision.origin if revision else None,
        last_run=last_run,
        last_status=last.status if last else None,
        undelivered=unsent,
    )


@asynccontextmanager
async def _errors(name: str) -> AsyncIterator[None]:
    with plain_errors():
        try:
            yield
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                raise BadInput(
                    f"There is no schedule {one_line(name)!r}. `retinue schedule list` shows them."
                ) from None
            if error.status == RPCStatusCode.INVALID_ARGUMENT:
                raise BadInput(f"Temporal refused the schedule: {one_line(error.message)}. Correct it.") from None
            raise
