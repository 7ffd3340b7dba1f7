"""Ends a run: works out its status from the ledger, checks its citations and saves its report."""

import time
from collections import Counter

from retinue.contracts.messages import COMPLETE, DeliveryOrder, RunResult, RunStatus, Status
from retinue.jobs.job import Job
from retinue.pricing import NANO
from retinue.reports.changes import Change, compare
from retinue.reports.citations import check
from retinue.reports.report import Report
from retinue.reports.view import coverage, view_of
from retinue.store import blobs, deliveries, jobs, ledger, outputs, runs, series, sources, spend
from retinue.store.database import Db
from retinue.store.ledger import Agent
from retinue.text import one_line

_FAILURES_TO_PAUSE = 3
PAUSED = f"The schedule paused itself, because {_FAILURES_TO_PAUSE} runs in a row failed."


def close(db: Db, run_id: str, *, in_series: bool = True) -> RunResult:
    """For a run whose coordinator has its status. Closing it again changes nothing."""
    run = runs.lock(db, run_id)
    root, *rest = tree = ledger.tree(db, run_id)
    if run.status == "running":
        _save_report(db, run, tree, in_series=in_series and run.options.in_series)
    return RunResult(
        status=run.status,
        reason=run.reason,
        cost_usd=run.spent / NANO,
        coverage=coverage(agent.status for agent in rest if agent.listed),
        answer=one_line(blobs.get(db, root.result), 300) if root.result else "",
        deliveries=[DeliveryOrder(run=run_id, position=each.position) for each in deliveries.of(db, run_id)],
    )


def abandon(db: Db, run_id: str, status: Status, reason: str) -> None:
    """Ends a run whose workflow will not. Nothing is left to deliver its changes, so the next run finds them again."""
    if runs.lock(db, run_id).status == "running":
        ledger.close(db, ledger.get(db, run_id), status, reason)
        spend.in_flight(db, run_id, give_up=True)
        close(db, run_id, in_series=False)


def _save_report(db: Db, run: runs.Run, tree: list[Agent], *, in_series: bool) -> None:
    root, *rest = tree
    job = run.options.apply(jobs.load(db, run.revision).job)
    answer = blobs.get(db, root.result) if root.result else ""
    results = {agent.id: blobs.get(db, agent.result) for agent in rest if agent.result and agent.listed}
    cited = check(db, run.id, job.workspace, [answer, *results.values()])
    rows = [agent for agent in rest if agent.has_row(job)]
    (run.status, run.reason), run.ended_at = _verdict(root, rest), time.time()
    since, changes = _add_to_series(db, run, job, root, rows) if in_series else (None, [])
    used, verified = spend.bill(db, run.id).usage, sum(citation.problem is None for citation in cited)
    run.tally = runs.Tally(
        verified=verified,
        unverified=len(cited) - verified,
        prompt_tokens=used.prompt,
        cached_tokens=used.cache_read_tokens,
        output_tokens=used.output_tokens,
        tasks=sum(agent.listed for agent in rest),
        reused=sum(agent.status == "reused" for agent in rest),
        sub_agents=sum(agent.started_at is not None for agent in rest),
        changes=Counter(change.kind for change in changes if since),
    )
    report = Report(
        **view_of(db, run, tree).__dict__,
        task=job.task,
        answer=answer,
        results=results,
        field_names=list(job.fields),
        rows=[agent.id for agent in rows],
        cited=cited,
        files=outputs.of(db, run.id),
        since=since,
        changed=changes if since else [],
    )
    run.report = blobs.put(db, report.model_dump_json())
    runs.update(db, run.id, **run.model_dump(include={"status", "reason", "ended_at", "notice", "tally", "report"}))


def _add_to_series(
    db: Db, run: runs.Run, job: Job, root: Agent, rows: list[Agent]
) -> tuple[float | None, list[Change]]:
    """Returns when the series last had something to compare with, and what has changed since."""
    before = series.lock(db, run.series)
    has_items = job.items is not None and not run.options.solo
    latest = run.started_at > (before.last_at or 0)  # One that was overtaken has nothing new to say.
    changes = compare(db, run, job, root, rows) if has_items and rows and latest else []
    if latest and (root.result or any(row.result for row in rows)):
        series.update(db, run.series, last_run=run.id, last_at=run.started_at, answer=root.result or before.answer)

    if run.options.schedule and run.status != "cancelled":
        failures = before.failures + 1 if root.status == "failed" else 0
        series.update(db, run.series, failures=failures % _FAILURES_TO_PAUSE)
        if failures == _FAILURES_TO_PAUSE:
            run.notice = f"{run.notice or ''} {PAUSED} `retinue schedule resume` starts it again.".strip()

    kinds = {change.kind for change in changes}
    same_sources = not has_items and before.last_run and sources.same_in(db, before.last_run, run.id)
    other_answer = root.result not in (None, before.answer) and not same_sources
    due = {
        "always": True,
        "change": bool(kinds & {"new", "removed", "changed"}) if has_items else other_answer,
        "failure": run.status in ("failed", "partial") or "could not check" in kinds,
    }
    orders = [
        deliveries.Delivery(run_id=run.id, position=position, target=str(place.folder or place.url_env))
        for position, place in enumerate(job.deliver)
        if any(due[when] for when in place.when) or PAUSED in (run.notice or "")
    ]
    deliveries.add(db, orders)
    return before.last_at, changes


def _verdict(root: Agent, rest: list[Agent]) -> tuple[RunStatus, str | None]:
    gaps = [agent for agent in rest if agent.status not in COMPLETE]
    if root.status == "cancelled":
        return "cancelled", root.reason
    if root.status == "failed":
        return "partial" if any(agent.result for agent in rest) else "failed", root.reason
    if root.status not in COMPLETE:
        return "partial", root.reason
    if not gaps:
        return "done", None
    gaps = [agent for agent in gaps if agent.listed] or gaps
    first = gaps[0]
    others = f", and {len(gaps) - 1:,} more did not finish" * (len(gaps) > 1)
    return (
        "partial",
        f"{one_line(first.label, 60)} is {first.status}{f' ({first.reason})' * bool(first.reason)}{others}",
    )
