"""Ends a run: works out its status from the ledger, checks its citations and saves its report."""

import time

from retinue.contracts.messages import COMPLETE, RunResult, RunStatus, Status
from retinue.pricing import NANO
from retinue.reports.citations import check
from retinue.reports.report import Report
from retinue.reports.view import coverage, view_of
from retinue.store import blobs, jobs, ledger, outputs, runs, spend
from retinue.store.database import Db
from retinue.store.ledger import Agent
from retinue.text import one_line


def close(db: Db, run_id: str) -> RunResult:
    """For a run whose coordinator has its status. Closing it again changes nothing."""
    run = runs.lock(db, run_id)
    root, *rest = tree = ledger.tree(db, run_id)
    if run.status == "running":
        _save_report(db, run, tree)
    return RunResult(
        status=run.status,
        reason=run.reason,
        cost_usd=run.spent / NANO,
        coverage=coverage(agent.status for agent in rest if agent.listed),
        answer=one_line(blobs.get(db, root.result), 300) if root.result else "",
    )


def abandon(db: Db, run_id: str, status: Status, reason: str) -> None:
    """Ends a run whose workflow will not."""
    runs.lock(db, run_id)
    ledger.close(db, ledger.get(db, run_id), status, reason)
    spend.in_flight(db, run_id, give_up=True)
    close(db, run_id)


def _save_report(db: Db, run: runs.Run, tree: list[Agent]) -> None:
    root, *rest = tree
    job = run.options.apply(jobs.load(db, run.revision).job)
    answer = blobs.get(db, root.result) if root.result else ""
    results = {agent.id: blobs.get(db, agent.result) for agent in rest if agent.result and agent.listed}
    cited = check(db, run.id, job.workspace, [answer, *results.values()])
    run.status, run.reason = _verdict(root, rest)
    run.ended_at = time.time()
    run.verified = sum(citation.problem is None for citation in cited)
    run.unverified = len(cited) - run.verified
    report = Report(
        **view_of(db, run, tree).__dict__,
        task=job.task,
        answer=answer,
        results=results,
        field_names=list(job.fields),
        rows=[agent.id for agent in rest if agent.has_row(job)],
        cited=cited,
        files=outputs.of(db, run.id),
    )
    run.report = blobs.put(db, report.model_dump_json())
    runs.update(
        db, run.id, **run.model_dump(include={"status", "reason", "ended_at", "verified", "unverified", "report"})
    )


def _verdict(root: Agent, rest: list[Agent]) -> tuple[RunStatus, str | None]:
    gaps = [agent for agent in rest if agent.status not in COMPLETE]
    if root.status == "cancelled":
        return "cancelled", root.reason
    if root.status == "failed":
        return "partial" if any(agent.result for agent in rest) else "failed", root.reason
    if root.status != "done":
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
