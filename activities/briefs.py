"""What an agent starts with: its system prompt, its tools and its brief."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from activities.git import WITHHELD, Repository
from activities.prompts.wording import notice, prompt, tagged
from activities.results import result_size
from activities.scope import NO_FILES, Scope
from activities.tools.catalogue import definitions
from activities.tools.today import todays_date
from retinue.errors import BadInput
from retinue.files.workspace import Workspace
from retinue.jobs.agent_files import FILE_TOOLS, GIT_TOOLS
from retinue.jobs.fields import FieldRule
from retinue.reports.prose import plain_text
from retinue.settings import fingerprint
from retinue.store import blobs, series
from retinue.store.database import Db
from retinue.store.ledger import Agent, Task
from retinue.store.links import urls_in
from retinue.store.transcripts import Entry, Setup
from retinue.text import clip, day, one_line

_MAP_FILES = 40
_CHANGED_FILES = 200
_MAP_SCAN = 2000


def workspace_map(workspace: Workspace, start: Path) -> str:
    """A few lines that show what is there: the shallowest files, and the folders that hold the rest."""
    names = list(islice(workspace.walk(start), _MAP_SCAN + 1))
    lines = [one_line(name) for name in names[:_MAP_FILES]]
    if rest := names[_MAP_FILES:]:
        folders = list(dict.fromkeys(one_line(name.rpartition("/")[0] or ".", 80) + "/" for name in rest))
        more = f"{'over ' * (len(names) > _MAP_SCAN)}{len(rest):,} more files"
        lines.append(f"({more}, in {', '.join(folders[:15])}{' and others' * (len(folders) > 15)})")
    return "\n".join(lines) or NO_FILES


def item_map(workspace: Workspace, item: str) -> str | None:
    """The map of the file or folder that an item names, if it names one."""
    with suppress(BadInput):
        return workspace_map(workspace, workspace.find(item))
    return None


async def repository_note(workspace: Workspace, base: str) -> str:
    repository = Repository(workspace)
    commits = await repository.fork_point(base, "HEAD")
    branch = (await repository.run("rev-parse", "--abbrev-ref", "HEAD")).decode(errors="replace").strip()
    changed = [
        f"{how} {one_line(name)}" + f" ({WITHHELD})" * (not workspace.shows(name))
        for name, how in (await repository.changed(commits)).items()
    ]
    if not changed:
        raise BadInput(
            f"{branch} has no committed changes in the workspace since it left {base}. "
            "Commit them, or correct `workspace` or `base_branch`."
        )
    files = changed[:_CHANGED_FILES] + [f"(and {len(changed) - _CHANGED_FILES:,} more)"] * (
        len(changed) > _CHANGED_FILES
    )
    return notice(
        "repository", name=workspace.root.name, branch=branch, commit=commits[1][:12], base=base, files="\n".join(files)
    )


def setup_for(scope: Scope, task: Task) -> Setup:
    agent, rule, sources = scope.agent, scope.job.delegate_after, prompt("sources")
    staff = "\n".join(f"- {each.name}: {each.description}" for each in scope.revision.agents.values())
    delegating = prompt("delegating", agents=staff) if "spawn" in task.tools else ""
    if agent.kind == "digest":
        system = prompt("digest", words=result_size(scope) // 8)
    elif agent.kind == "task":
        role = "\n\n".join(filter(None, [scope.revision.agents[task.agent].prompt, delegating]))
        system = prompt("sub_agent", role=role, sources=sources)
    elif agent.delegates:
        system = prompt("coordinator", calls=rule.calls, files=rule.files, delegating=delegating, sources=sources)
    else:
        system = prompt("solo", sources=sources)
    own = [tool for name, tool in scope.own_tools.items() if name in task.tools]
    own_definitions = [tool.model_dump(include={"name", "description", "input_schema"}) for tool in own]
    return Setup(model=task.model, system=system, tools=definitions(task.tools) + own_definitions)


def brief_for(db: Db, scope: Scope, task: Task, own_map: str | None, turn: int) -> list[Entry]:
    """What siblings have in common comes first, so that they share a cache entry."""
    sees_files = any(tool in FILE_TOOLS for tool in task.tools)
    common = [tagged("context", scope.job.context)] if scope.job.context else []
    own = [tagged("task", task.text)]
    if sees_files and own_map:
        own.insert(0, tagged("workspace", own_map))
    elif sees_files and scope.run.map:
        common.append(tagged("workspace", blobs.get(db, scope.run.map)))
    if scope.run.repository and (sees_files or any(tool in GIT_TOOLS for tool in task.tools)):
        common.append(tagged("repository", blobs.get(db, scope.run.repository)))
    if "web_search" in task.tools and not _may_be_reused(scope, task):
        common.append(notice("date", today=todays_date(scope)))
    if scope.fields:
        common.append(notice("fields", fields=field_list(scope.fields)))
    shared = ["\n\n".join(common), task.context and tagged("context", task.context)]
    return [*(Entry(turn, "shared", text) for text in shared if text), Entry(turn, "brief", "\n\n".join(own))]


def last_answer(db: Db, scope: Scope, turn: int) -> list[Entry]:
    """For a coordinator. It is clipped, and holds nothing of the runs before, so it does not grow with the series."""
    earlier = series.get(db, scope.run.series)
    if scope.agent.depth or not (scope.run.options.in_series and earlier.answer and earlier.last_at):
        return []
    lead = notice("last_answer" if scope.job.items is None else "last_answer_items", day=day(earlier.last_at))
    answer = clip(plain_text(blobs.get(db, earlier.answer)), result_size(scope))
    return [Entry(turn, "brief", f"{lead}\n{tagged('last_answer', answer)}")]


def reuse_key(scope: Scope, setup: Setup, brief: list[Entry], children: list[Agent]) -> str:
    """Stands for all that an agent is told before it calls a tool."""
    told = [scope.job.task, str(scope.job.workspace), setup.model_dump_json(), *(entry.text for entry in brief)]
    return fingerprint([told, [(child.label, child.result, child.fields) for child in children if child.listed]])


def _may_be_reused(scope: Scope, task: Task) -> bool:
    """Such an agent is not told the date, or no result of it would stand the next day. It can ask `today`."""
    job = scope.job
    if job.items is None or not job.reuse or scope.run.options.solo:
        return False
    given_sources = job.workspace or any(urls_in(f"{job.context} {task.text}", bare=True))
    return scope.agent.depth == 0 or (task.item is not None and bool(given_sources))


def field_list(fields: dict[str, FieldRule]) -> str:
    return "\n".join(f'"{name}" ({rule.expected}): {rule.description}' for name, rule in fields.items())
