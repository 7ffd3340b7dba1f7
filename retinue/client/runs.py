"""The client: all that the command line can do to runs."""

import asyncio
import re
import secrets
import time
import uuid
from collections.abc import AsyncIterator, Callable
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.client import copies
from retinue.client.finding import find_agent, lock_agent
from retinue.errors import BadInput, RetinueError, StoreUnavailable
from retinue.jobs.job import Options, Revision
from retinue.jobs.job_file import check_job, load_job
from retinue.pricing import model_id
from retinue.reports import closing
from retinue.reports.report import Report
from retinue.reports.stats import DayStats, stats_of
from retinue.reports.transcript import Transcript, transcript_of
from retinue.reports.view import RunLine, RunView, view_of
from retinue.settings import Settings, has_credentials
from retinue.store import approvals, deliveries, inbox, jobs, ledger, links, pruning, runs
from retinue.store.database import Store
from retinue.text import dollars, slug

if TYPE_CHECKING:  # Reading a finished run needs no Temporal, which is slow to import.
    from temporalio.client import Client

_RECONCILE_SECONDS = 2
_CANCEL_SECONDS = 10
_DELIVERY_SECONDS = 35
_MAX_NOTE = 100_000


class Retinue:
    def __init__(self, settings: Settings | None = None, say: Callable[[str], object] = lambda _: None) -> None:
        """`say` is told what a person would want to know, such as that an engine was started."""
        self.settings = settings or Settings.from_environment()
        self.store, self._say = Store(self.settings), say

    async def temporal(self, *, to_spend: bool = False, terms: str = "") -> "Client":
        from retinue.client.connection import connect, external_config

        # Another Temporal's workers have keys of their own.
        if to_spend and not has_credentials() and not external_config():
            raise BadInput("There is no API key. Set ANTHROPIC_API_KEY, or add --rehearse to try the job without one.")
        if terms:
            self._say(terms)
        return await connect(self.settings, self.store, self._say, "same key" if to_spend else "any")

    async def start(self, job_or_task: Revision | Path | str, options: Options | None = None) -> str:
        """Takes what `retinue run` does, or a job that `load_job` gave. Returns the run's id."""
        from retinue.client.signals import RPC_TIMEOUT
        from retinue.client.workflows import plain_errors, release_dead_runs, start_arguments

        revision = job_or_task if isinstance(job_or_task, Revision) else load_job(job_or_task)
        options = options or Options()
        options = options.model_copy(
            update={"workspace": options.workspace and options.workspace.expanduser().resolve()}
        )
        check_job(revision, options)
        job = options.apply(revision.job)
        model = model_id(job.model) + " (rehearsed by a script)" * options.rehearse
        terms = f"Model {model}, budget {dollars(job.budget)}, workspace {job.workspace or 'none'}."
        client = await self.temporal(to_spend=not options.rehearse, terms=terms)
        if job.monthly_budget:
            await release_dead_runs(client, self.store, job.name)
        run_id = f"{slug(job.name) or 'run'}-{time.strftime('%y%m%d-%H%M')}-{secrets.token_hex(3)}"
        with self.store.writing() as db:
            digest = runs.create(db, run_id, jobs.save(db, revision), revision, options).revision
        arguments = start_arguments(self.settings, revision.job, digest, rehearse=options.rehearse)
        try:
            with plain_errors():
                await client.start_workflow(**arguments, id=run_id, rpc_timeout=RPC_TIMEOUT)
        except (RetinueError, asyncio.CancelledError) as error:
            with self.store.writing() as db:
                closing.abandon(db, run_id, "failed", str(error) or "it was interrupted as it started")
            raise
        return run_id

    async def plan_retry(self, name: str) -> tuple[Revision, Options]:
        """What `start` needs to redo only the work that a finished run left undone."""
        run, _ = await self._reconciled(self._run(name))
        if run.status == "running":
            raise BadInput(f"{run.id} is still running. Wait for it, or cancel it first.")
        with self.store.reading() as db:
            source = run
            while source.map is None and source.options.retry_of:  # It ended before it had taken over any work.
                source = runs.get(db, source.options.retry_of)
            return jobs.load(db, run.revision), run.options.model_copy(
                update={"retry_of": source.id, "limit": None, "schedule": None}
            )

    async def plan_question(self, name: str, question: str) -> tuple[Revision, Options]:
        """What `start` needs to answer a follow-up from a finished run's report, results and sources."""
        if not question.strip():
            raise BadInput("The question is empty.")
        run = self._run((await self.report(name)).id)
        if run.pruned:
            self._say("This run has been pruned, so its results can be looked up but its sources cannot.")
        about = [*run.options.about[:1], run.id]
        with self.store.reading() as db:
            return jobs.load(db, run.revision), Options(
                question=question, about=about, solo=True, rehearse=run.options.rehearse
            )

    def stats(self, days: int) -> list[DayStats]:
        first_day = datetime.combine(date.today() - timedelta(days=days - 1), datetime.min.time())
        with self.store.reading() as db:
            return stats_of(runs.newest(db, since=first_day.timestamp()))

    def prune(self, older_than: timedelta) -> pruning.Pruned:
        with self.store.writing() as db:
            pruned = pruning.prune(db, time.time() - older_than.total_seconds())
        self.store.shrink()
        return pruned

    def close(self) -> None:
        self.store.close()

    async def status(self, name: str) -> RunView:
        return self._view(*await self._reconciled(self._run(name)))

    async def follow(self, name: str) -> AsyncIterator[RunView]:
        """Views of a run as it goes. The last is of the finished run."""
        run, warning, checked, drawn = self._run(name), None, time.monotonic(), 0.0
        view = self._view(run, None)
        while run.status == "running":
            try:
                if time.monotonic() > checked + _RECONCILE_SECONDS:
                    (run, warning), checked = await self._reconciled(run), time.monotonic()
                if (now := time.monotonic()) > drawn and (view := self._view(run, warning)).status == "running":
                    yield view
                    # A large run is drawn less often, so that watching it does not slow it.
                    drawn = time.monotonic() + max(0.25, 10 * (time.monotonic() - now))
                await asyncio.sleep(min(0.01 + (time.time() - run.started_at) / 200, 0.2))
                with self.store.reading() as db:
                    run = runs.get(db, run.id)
            except StoreUnavailable as error:
                yield view.model_copy(update={"warning": str(error)})
                await asyncio.sleep(1)
        # Whoever waits for a run expects to find it delivered, or to be told why not.
        while time.time() < (run.ended_at or 0) + _DELIVERY_SECONDS and self._is_delivering(run.id):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        yield self._view(run, None)

    async def wait(self, name: str) -> RunView:
        async for view in self.follow(name):
            if view.status != "running":
                break
        return view

    async def newest(self, limit: int | None = None) -> list[RunLine]:
        with self.store.reading() as db:
            found = runs.newest(db, limit=limit)
        lines, reachable = [], True
        for run in found:
            try:
                lines.append(RunLine.of((await self._reconcile(run))[0] if reachable else run))
            except RetinueError as error:
                self._say(str(error))
                lines.append(RunLine.of(run))
                reachable = False
        return lines

    async def report(self, name: str) -> Report:
        run, _ = await self._reconciled(self._run(name))
        with self.store.reading() as db:
            report = Report.load(db, run)
            report.report, report.output = copies.ensure(db, self.settings, run)
        return report

    def transcript(self, agent_id: str) -> Transcript:
        with self.store.reading() as db:
            agent = find_agent(db, agent_id)
            if runs.get(db, agent.run_id).pruned:
                self._say("This run has been pruned, so only its calls' costs are left.")
            return transcript_of(db, agent)

    async def steer(self, agent_id: str, text: str) -> str:
        """Returns the agent's id. It reads the text at its next turn, and is woken if it is waiting."""
        from retinue.client import signals
        from retinue.client.workflows import plain_errors

        if not text.strip() or len(text) > _MAX_NOTE:
            raise BadInput(f"A message needs from 1 to {_MAX_NOTE:,} characters.")
        await self._reconciled(self._run(agent_id))
        with self.store.writing() as db:
            agent = lock_agent(db, agent_id)
            if not agent.open or agent.kind == "planned":
                raise BadInput(f"{agent.id} is {agent.status}, so it cannot be steered.")
            note = f"The person who started this job says this. Take it into account in your whole answer:\n{text}"
            inbox.send(db, agent.id, uuid.uuid4().hex, note, lasting=True)
            links.allow(db, agent.run_id, links.urls_in(text, bare=True))
        with plain_errors():
            await signals.wake(await self.temporal(), agent.id)
        return agent.id

    async def decide(
        self, name: str, *, approved: bool, reason: str | None = None, every: bool = False
    ) -> list[approvals.Approval]:
        """Answers a waiting call: by its id, or the only one at or beneath an agent, or with `every` all of those."""
        from retinue.client import signals
        from retinue.client.workflows import plain_errors

        owner, call = re.fullmatch(r"(.*?)(@\d+\.\d+)?", name, re.DOTALL).groups("")  # type: ignore[union-attr]
        with self.store.writing() as db:
            agent = lock_agent(db, owner)
            found = [
                each
                for each in approvals.waiting(db, agent.run_id)
                if (each.id == agent.id + call if call else f"{each.agent_id}/".startswith(f"{agent.id}/"))
            ]
            if not found:
                raise BadInput(f"{agent.id}{call} is not waiting for approval.")
            if len(found) > 1 and not every:
                raise BadInput(f"{len(found)} calls are waiting. Give an id from `retinue status`, or add --all.")
            for each in found:
                approvals.decide(db, each, approved=approved, reason=reason)
        client = await self.temporal()
        with plain_errors():
            for agent_id in {each.agent_id for each in found}:
                await signals.wake(client, agent_id)
        return found

    async def cancel(self, agent_id: str) -> RunView:
        """Closes a run or one agent, and all beneath it. The store is told first, which alone stops the spending."""
        from retinue.client import connection, signals, workflows

        with self.store.writing() as db:
            agent = lock_agent(db, agent_id)
            ledger.close(db, agent, "cancelled", "cancelled by the user")
        if not agent.open:
            self._say(f"{agent.id} had already ended ({agent.status}).")
        try:
            with workflows.plain_errors():
                told = agent.open and await signals.cancel(await connection.connect_if_running(self.settings), agent.id)
        except RetinueError:
            told = False
        if agent.id == agent.run_id:
            deadline = time.monotonic() + _CANCEL_SECONDS * told
            while self._run(agent.id).status == "running" and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            with self.store.writing() as db:
                closing.abandon(db, agent.id, "cancelled", "cancelled by the user")
        return self._view(self._run(agent.run_id), None)

    def _is_delivering(self, run_id: str) -> bool:
        with self.store.reading() as db:
            return any(delivery.state == "pending" for delivery in deliveries.of(db, run_id))

    def _run(self, name: str) -> runs.Run:
        with self.store.reading() as db:
            return runs.get(db, find_agent(db, name).run_id)

    async def _reconcile(self, run: runs.Run) -> tuple[runs.Run, str | None]:
        if run.status != "running":
            return run, None
        from retinue.client import connection, workflows

        warning = await workflows.reconcile(await connection.connect_if_running(self.settings), self.store, run)
        return self._run(run.id), warning

    async def _reconciled(self, run: runs.Run) -> tuple[runs.Run, str | None]:
        """What the store knows is worth showing even while Temporal is away."""
        try:
            return await self._reconcile(run)
        except RetinueError as error:
            return run, str(error)

    def _view(self, run: runs.Run, warning: str | None) -> RunView:
        with self.store.reading() as db:
            view = view_of(db, run := runs.get(db, run.id))
            view.warning, (view.report, view.output) = warning, copies.ensure(db, self.settings, run)
        return view
