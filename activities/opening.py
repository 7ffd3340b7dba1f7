"""Opens a run: gives the coordinator its task, and puts the job's items in the ledger."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from activities.briefs import field_list, repository_note, workspace_map
from activities.external.toolbox import Toolbox
from activities.prompts.wording import notice
from activities.scope import Scope, missing_workspace
from activities.tasks import granted_tools, staff
from retinue.contracts.messages import COMPLETE, AgentState, Rules, RunInput, Wait
from retinue.errors import BadInput
from retinue.files.workspace import Workspace
from retinue.jobs.items import Item
from retinue.jobs.job import ItemSource, Options
from retinue.jobs.job_file import check_job
from retinue.pricing import model_id
from retinue.reports.report import Report
from retinue.store import blobs, inbox, jobs, ledger, links, outputs, runs, sources
from retinue.store.database import Db
from retinue.store.ledger import Agent, Task
from retinue.text import clip, count, one_line

WITHHELD = "it is ignored, may hold secrets, or links out of the workspace"


@dataclass(frozen=True)
class Survey:
    """What is on the worker's disk as the run opens."""

    items: list[Item]
    map: str
    repository: str | None
    own_tools: list[runs.OwnTool]


def register(db: Db, run_id: str, start: RunInput) -> Scope:
    """The starter has made the row already. A schedule or the web UI has not."""
    if "/" in run_id:
        raise BadInput("A run's id cannot hold a slash, which is for its sub-agents. Start it with another id.")
    if run := runs.find(db, run_id):
        if run.status != "running" or jobs.load(db, run.revision).job.name != start.job:
            raise BadInput(f"The run {run_id} exists already. Start the workflow with a new id.")
    else:
        revision = jobs.find(db, start.job, start.revision)
        runs.create(
            db, run_id, revision, jobs.load(db, revision), Options(rehearse=start.rehearse, schedule=start.schedule)
        )
    return Scope.read(db, run_id, run_id)


async def survey(scope: Scope, home: Path, toolbox: Toolbox) -> Survey:
    job, listing, repository = scope.job, "", None
    if trouble := await asyncio.to_thread(missing_workspace, scope):
        raise BadInput(f"{trouble}.")
    items = await asyncio.to_thread(check_job, scope.revision, scope.run.options)
    if job.workspace:
        workspace = Workspace(job.workspace, home)
        listing = await asyncio.to_thread(workspace_map, workspace, workspace.root)
        repository = await repository_note(workspace, job.base_branch) if job.base_branch else None
    return Survey(items, listing, repository, await toolbox.discover(scope))


def open_run(db: Db, run_id: str, found: Survey) -> None:
    scope = Scope.read(db, run_id, run_id, lock=True)
    if scope.run.map is None and scope.agent.open:
        own_tools = runs.OWN_TOOLS.dump_json(found.own_tools).decode() if found.own_tools else None
        texts = {"map": found.map, "repository": found.repository, "own_tools": own_tools}
        runs.update(db, run_id, **{name: blobs.put(db, text) for name, text in texts.items() if text is not None})
        _fill_ledger(db, Scope.read(db, run_id, run_id), found.items)
        if scope.job.web:
            links.allow(db, run_id, _given_urls(scope, found.items))


def first_state(db: Db, run_id: str) -> AgentState:
    scope = Scope.read(db, run_id, run_id)
    job, solo = scope.job, scope.run.options.solo
    rules = Rules(concurrency=job.concurrency, max_turns=job.max_turns)
    if not solo:
        rules.own_calls, rules.own_files = job.delegate_after.calls, job.delegate_after.files
    tasks = ledger.last_position(ledger.children(db, run_id))
    return AgentState(
        run=run_id, agent=run_id, label=job.name, task=one_line(job.task), rules=rules, tasks=tasks, wait=Wait()
    )


def _given_urls(scope: Scope, items: list[Item]) -> list[str]:
    job = scope.job
    texts = [job.task, job.context, *(agent.prompt for agent in scope.revision.agents.values())]
    texts += [rule.description for rule in job.fields.values()]
    varying = [line for line in (job.each or job.task).splitlines() if "{" in line]
    # File names such as notes.md look like sites.
    sites = not (isinstance(job.items, ItemSource) and job.items.glob)
    of_items = (text for item in items for text in (item.label, *item.columns.values(), *map(item.fill, varying)))
    return [
        *links.urls_in("\n".join([*texts, job.each or ""]), bare=True),
        *links.urls_in("\n".join(of_items), bare=sites),
    ]


def _fill_ledger(db: Db, scope: Scope, items: list[Item]) -> None:
    job, options = scope.job, scope.run.options
    own = Task(text=job.task, model=model_id(job.model), tools=granted_tools(scope) + ["spawn"] * (not options.solo))
    paragraphs = [job.task]
    if options.question:
        own.tools, own.context = ["search_saved", "read_saved"], _earlier_report(db, scope)
        sources.copy(db, options.about[-1], scope.run.id)
    elif options.solo and items:
        listed = "\n".join(f"- {item.fill(job.each) if job.each else item.label}" for item in items)
        paragraphs.append(notice("solo_items", items=listed))
        paragraphs += [notice("solo_fields", fields=field_list(job.fields))] * bool(job.fields)
    elif not options.solo:
        rows, tasks = _carry_over(db, scope, options.retry_of) if options.retry_of else ([], [])
        if not rows:
            rows, tasks = _list_items(scope, own, items)
        ledger.add(db, rows, tasks)
        if options.limit:  # A trial that filled its own gaps would cost what it was meant to find out.
            own.tools.remove("spawn")
            paragraphs.append(notice("trial"))
        elif delegated := sum(row.kind == "task" for row in rows):
            paragraphs.append(notice("delegated", tasks=count(delegated, "part")))
    own.text = "\n\n".join(paragraphs)
    ledger.update(db, scope.agent.id, task=blobs.put(db, own.model_dump_json()))


def _earlier_report(db: Db, scope: Scope) -> str:
    """Only the latest, so that a long line of follow-ups does not grow. The first can still be looked up."""
    report = Report.load(db, runs.get(db, scope.run.options.about[-1]))
    table = "\n".join(" | ".join(row) for row in report.table) if report.rows else ""
    task, answer, table = (
        clip(text, scope.room // share) for text, share in ((report.task, 60), (report.answer, 8), (table, 15))
    )
    return notice("follow_up", task=task, answer=answer, table=table).strip()


def _list_items(scope: Scope, own: Task, items: list[Item]) -> tuple[list[Agent], list[Task]]:
    if not items:
        return [], []
    staffed, template, limit = staff(scope, own), scope.job.each or scope.job.task, scope.run.options.limit
    rows = [ledger.child_of(scope.agent, position, item.label) for position, item in enumerate(items, 1)]
    for row, item in zip(rows, items, strict=True):
        if item.withheld:
            row.status, row.reason = "skipped", WITHHELD
    for row in [row for row in rows if row.open][limit or len(rows) :]:
        row.status, row.reason = "skipped", f"beyond --limit {limit}"
    return rows, [staffed.model_copy(update={"text": item.fill(template), "item": item.label}) for item in items]


def _carry_over(db: Db, scope: Scope, earlier_run: str) -> tuple[list[Agent], list[Task]]:
    """A retry's ledger: the earlier run's tasks, of which those that were done in full are done already."""
    earlier = ledger.tree(db, earlier_run)
    gaps = {row.id.removeprefix(earlier_run).split("/")[1] for row in earlier[1:] if row.status not in COMPLETE}
    rows, tasks = [], []
    for old in earlier:
        if old.depth == 1 and old.listed:
            row = ledger.child_of(scope.agent, old.position, old.label, old.kind)
            row.origin = old.origin and "retry"
            if old.reason == WITHHELD:
                row.status, row.reason = old.status, old.reason
            elif old.id.rpartition("/")[2] not in gaps:
                row.status, row.reason = "reused", f"done in {earlier_run}"
                row.result, row.fields = old.result, old.fields
            rows.append(row)
            tasks.append(ledger.task_of(db, old))
    sources.copy(db, earlier_run, scope.run.id)
    outputs.copy(db, earlier_run, scope.run.id)
    for note in inbox.of(db, earlier_run):
        if note.lasting:
            inbox.send(db, scope.agent.id, note.id, note.text, lasting=True)
            links.allow(db, scope.run.id, links.urls_in(note.text, bare=True))
    return rows, tasks
