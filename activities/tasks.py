"""Settles who does a task: which agent, on which model, with which tools."""

from collections.abc import Sequence

from activities.scope import Scope
from retinue.errors import BadInput
from retinue.jobs.agent_files import FILE_TOOLS, INHERIT, TOOL_NAMES, WORK_TOOLS
from retinue.jobs.job import Job
from retinue.pricing import model_id
from retinue.store.ledger import Task
from retinue.text import one_line, suggestion


def granted_tools(job: Job) -> list[str]:
    return [tool for tool in WORK_TOOLS if job.workspace or tool not in FILE_TOOLS]


def staff(scope: Scope, parent: Task, agent: str = "", model: str = "", tools: Sequence[str] | None = None) -> Task:
    """A task for a child of `scope.agent`, as yet without its text. A child never gets a tool that its parent lacks."""
    name = (agent or scope.job.agent).lower()
    definition = scope.revision.agents.get(name)
    if definition is None:
        raise BadInput(f"There is no agent {one_line(name, 60)!r}. {suggestion(name, scope.revision.agents)}")
    model = model or definition.model
    model = parent.model if model.lower() == INHERIT else model_id(model)
    scope.prices.check(model)

    wanted = set(WORK_TOOLS if definition.tools is None else definition.tools)
    if tools is not None:
        if unknown := [tool for tool in tools if tool.lower() not in TOOL_NAMES]:
            raise BadInput(f"There is no tool {one_line(unknown[0], 60)!r}. {suggestion(unknown[0], parent.tools)}")
        asked = {TOOL_NAMES[tool.lower()] for tool in tools}
        wanted = asked if definition.tools is None else asked & wanted
    if scope.agent.depth + 1 >= scope.job.max_depth:
        wanted.discard("spawn")
    allowed = [tool for tool in parent.tools if tool in wanted and tool not in definition.denied]
    return Task(text="", agent=name, model=model, tools=allowed)
