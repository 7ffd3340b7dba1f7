"""Reuse, as a build system does it: repeat the calls that a result rested on, and keep it if no answer has changed."""

import asyncio
import time
from dataclasses import replace

from activities import briefs
from activities.scope import Scope
from activities.tools.running import ToolCalls
from activities.tools.tool import Desk
from retinue.contracts.messages import ToolCall
from retinue.files.workspace import Workspace
from retinue.reports.changes import item_keys
from retinue.store import inbox, ledger, observations, runs, series
from retinue.store.database import Db, Store
from retinue.store.ledger import Agent, Task
from retinue.store.observations import Observation
from retinue.store.series import Baseline
from retinue.text import day

_BATCH = 200
Candidate = tuple[Agent, Task, Baseline, list[Observation]]


class Reuse:
    def __init__(self, store: Store, tools: ToolCalls) -> None:
        self._store, self._tools = store, tools

    async def apply(self, run_id: str) -> None:
        """Closes the items that need no redoing, and then the coordinator if nothing else is left for it to say."""
        scope = await self._store.read(Scope.read, run_id, run_id)
        options, job = scope.run.options, scope.job
        if job.items is None or not job.reuse or options.fresh or options.solo or not options.in_series:
            return
        for find in (_items, _coordinator):
            candidates = await self._store.read(find, scope)
            for first in range(0, len(candidates), _BATCH):
                await self._check(scope, candidates[first : first + _BATCH])

    async def _check(self, scope: Scope, candidates: list[Candidate]) -> None:
        def maps() -> list[str | None]:
            workspace = scope.job.workspace and Workspace(scope.job.workspace, self._tools.home)
            return [
                briefs.item_map(workspace, task.item) if workspace and task.item else None for _, task, *_ in candidates
            ]

        briefed_alike = await self._store.read(_briefed_alike, scope, candidates, await asyncio.to_thread(maps))
        places = asyncio.Semaphore(scope.job.concurrency)

        async def repeat(agent: Agent, seen: list[Observation]) -> list[Desk] | None:
            """In their order, because a page may be what allowed the next one's URL."""
            desks = []
            async with places:
                for each in seen:
                    call = ToolCall(
                        run=agent.run_id,
                        agent=agent.id,
                        turn=-2 - each.turn,
                        index=each.call,
                        tool=each.tool,
                        summary="",
                    )
                    desks.append(desk := self._tools.desk(replace(scope, agent=agent), call))
                    if scope.overdue or not await self._tools.answers_alike(desk, each):
                        return None
            return desks

        repeated = await asyncio.gather(*(repeat(agent, seen) for agent, _, _, seen in briefed_alike))
        holding = [
            (candidate, desks) for candidate, desks in zip(briefed_alike, repeated, strict=True) if desks is not None
        ]
        await self._store.write(_keep, scope.run.id, holding)


def _items(db: Db, scope: Scope) -> list[Candidate]:
    items = item_keys([row for row in ledger.children(db, scope.run.id) if row.has_row(scope.job)])
    return _candidates(db, scope, items)


def _coordinator(db: Db, scope: Scope) -> list[Candidate]:
    all_reused = all(row.status == "reused" for row in ledger.children(db, scope.run.id))
    return _candidates(db, scope, {series.ANSWER: scope.agent} if all_reused else {})


def _candidates(db: Db, scope: Scope, agents: dict[str, Agent]) -> list[Candidate]:
    oldest, known = time.time() - scope.job.max_age.total_seconds(), series.baselines_of(db, scope.run.series)
    return [
        (agent, ledger.task_of(db, agent), baseline, observations.of(db, baseline.agent_id))
        for key, agent in agents.items()
        if agent.open and (baseline := known.get(key)) and baseline.reusable and baseline.done_at >= oldest
    ]


def _briefed_alike(db: Db, scope: Scope, candidates: list[Candidate], maps: list[str | None]) -> list[Candidate]:
    alike = []
    for candidate, own_map in zip(candidates, maps, strict=True):
        agent, task, baseline, _ = candidate
        own = replace(scope, agent=agent)
        brief = briefs.brief_for(db, own, task, own_map, 0)
        children = ledger.children(db, agent.id) if agent.delegates else []
        if briefs.reuse_key(own, briefs.setup_for(own, task), brief, children) == baseline.reuse_key:
            alike.append(candidate)
    return alike


def _keep(db: Db, run_id: str, holding: list[tuple[Candidate, list[Desk]]]) -> None:
    runs.lock(db, run_id)
    for (agent, _, baseline, _), desks in holding:
        if not inbox.of(db, agent.id):  # One that has been steered has something new to go by.
            for desk in desks:
                desk.save_sources(db)
            since = f"unchanged since {day(baseline.done_at)}"
            ledger.close(db, ledger.get(db, agent.id), "reused", since, result=baseline.result, fields=baseline.fields)
