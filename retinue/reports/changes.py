"""Compares each item with its last good result, and keeps the new results for the next run to compare with."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from retinue.contracts.messages import COMPLETE
from retinue.jobs.fields import Value
from retinue.jobs.job import Job
from retinue.store import blobs, inbox, observations, series
from retinue.store.database import Db
from retinue.store.ledger import Agent
from retinue.store.observations import Observation
from retinue.store.runs import Run
from retinue.store.series import Baseline
from retinue.text import one_line

Kind = Literal["changed", "new", "removed", "could not check", "unchanged"]


class Change(BaseModel):
    label: str
    kind: Kind
    note: str = ""
    # Each value that differs, as it was and as it is.
    values: dict[str, tuple[Value, Value]] = {}


def item_keys(items: Sequence[Agent]) -> dict[str, Agent]:
    """An item is known from run to run by its label, or by its whole task where labels repeat."""
    uses = Counter(item.label for item in items)
    return {blobs.digest_of(item.label) if uses[item.label] == 1 else item.task_key or item.id: item for item in items}


def compare(db: Db, run: Run, job: Job, root: Agent, items: Sequence[Agent]) -> list[Change]:
    """The series must be locked."""
    known, keyed = series.baselines_of(db, run.series), item_keys(items)
    changes, fresh = [], []
    for key, item in keyed.items():
        if run.options.retry_of and item.status == "reused":  # It was carried over, and nobody has looked at it again.
            continue
        seen = observations.of(db, item.id) if item.status == "done" else []
        changes.append(change := _change(db, job, item, seen, known.get(key)))
        if item.status == "done" and change.kind != "could not check":
            fresh.append(_baseline(db, run, key, item, seen))
    if root.status == "done":
        fresh.append(_baseline(db, run, series.ANSWER, root, observations.of(db, root.id)))
    removed = [key for key in known if key not in keyed and key != series.ANSWER and not run.options.retry_of]
    series.replace_baselines(db, run.series, fresh, removed)
    return changes + [Change(label=known[key].label, kind="removed") for key in removed]


def _change(db: Db, job: Job, item: Agent, seen: list[Observation], before: Baseline | None) -> Change:
    def change(kind: Kind, note: str = "") -> Change:
        return Change(label=item.label, kind=kind, note=note)

    if item.status not in COMPLETE:
        return change("could not check", f"{item.status}: {item.reason}")
    if item.status == "reused" and before:
        same = item.result == before.result
        return change("unchanged") if same else change("could not check", item.reason or "")
    earlier = observations.of(db, before.agent_id) if before else []
    # A source that stays away cannot hold an item at its old result for ever.
    recent = before and time.time() - before.done_at < job.max_age.total_seconds()
    if _went_blind(earlier if recent else [], seen):
        return change("could not check", "its sources could not be read")
    if before is None:
        return change("new")
    if job.fields:
        old, new = before.fields or {}, item.fields or {}
        values = {
            name: (old.get(name), new.get(name))
            for name in filter(old.__contains__, job.fields)
            if _plain(old.get(name)) != _plain(new.get(name))
        }
        return Change(label=item.label, kind="changed", values=values) if values else change("unchanged")
    # With no fields to compare, other words for the same sources are no change.
    same_sources = _evidence(seen) and _evidence(seen) == _evidence(earlier) and item.reuse_key == before.reuse_key
    if item.result == before.result or same_sources:
        return change("unchanged")
    was, now = (blobs.get(db, digest or before.result) for digest in (before.result, item.result))
    return Change(label=item.label, kind="changed", values={"result": _from_first_difference(was, now)})


def _went_blind(earlier: list[Observation], seen: list[Observation]) -> bool:
    """Whether it read nothing though it tried or used to, or lost a source. One that is gone may be replaced."""
    had, has = (
        {each.subject for each in calls if each.is_reading and each.tool != "web_search"} for calls in (earlier, seen)
    )
    failed = [each for each in seen if each.failed and each.subject not in has]
    if not has:
        return bool(failed) or (bool(had) and not any(each.is_reading for each in seen))
    return any(each.subject in had and not (each.gone and has - had) for each in failed)


def _from_first_difference(was: str, now: str) -> tuple[str, str]:
    alike = next(
        (index for index, pair in enumerate(zip(was, now, strict=False)) if pair[0] != pair[1]), min(len(was), len(now))
    )
    start = max(alike - 80, 0)
    return one_line("…" * bool(start) + was[start:], 300), one_line("…" * bool(start) + now[start:], 300)


def _evidence(seen: list[Observation]) -> set[tuple[str, str]]:
    return {(each.subject, each.answer) for each in seen}


def _plain(value: Value) -> Value:
    return " ".join(value.casefold().split()).removesuffix(".") if isinstance(value, str) else value


def _baseline(db: Db, run: Run, key: str, agent: Agent, seen: list[Observation]) -> Baseline:
    return Baseline(
        series_id=run.series,
        item=key,
        label=agent.label,
        agent_id=agent.id,
        done_at=agent.started_at or run.started_at,
        reuse_key=agent.reuse_key,
        reusable=all(each.repeatable for each in seen)
        and (key == series.ANSWER or any(each.is_reading for each in seen))
        and not any(note.lasting for note in inbox.of(db, agent.id)),
        result=agent.result or blobs.put(db, ""),
        fields=agent.fields,
    )
