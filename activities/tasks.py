"""Settles who does a task: which agent, on which model, with which tools."""

from collections.abc import Sequence

from activities.scope import Scope
from retinue.errors import BadInput
from retinue.jobs.agent_files import FILE_TOOLS, GIT_TOOLS, INHERIT, WEB_TOOLS, WORK_TOOLS, matches
from retinue.pricing import model_id
from retinue.store.ledger import Task
from retinue.text import one_line, suggestion


def granted_tools(scope: Scope) -> list[str]:
    job = scope.job
    needs = ((FILE_TOOLS, job.workspace), (WEB_TOOLS, job.web), (GIT_TOOLS, job.base_branch))
    withheld = [tool for tools, granted in needs if not granted for tool in tools]
    return [tool for tool in WORK_TOOLS if tool not in withheld] + list(scope.own_tools)


def staff(scope: Scope, parent: Task, agent: str = "", model: str = "", tools: Sequence[str] | None = None) -> Task:
    """A task for a child of `scope.agent`, as yet without its text. A child never gets a tool that its parent lacks."""
    name = (agent or scope.job.agent).lower()
    definition = scope.revision.agents.get(name)
    if definition is None:
        raise BadInput(f"There is no agent {one_line(name, 60)!r}. {suggestion(name, scope.revision.agents)}")
    model = model or definition.model
    model = parent.model if model.lower() == INHERIT else model_id(model)
    scope.prices.check(model)

    if tools is None:
        allowed = list(filter(definition.allows, parent.tools))
    else:
        for asked in tools:
            if not any(matches([asked], tool) for tool in (*WORK_TOOLS, "spawn", *scope.own_tools)):
                raise BadInput(f"There is no tool {one_line(asked, 60)!r}. {suggestion(asked, parent.tools)}")
        # An agent that lists no tools has no need of spawn by default, and no objection to it.
        open_to = definition.model_copy(update={"tools": ["*", "spawn"]}) if definition.tools is None else definition
        allowed = [tool for tool in parent.tools if matches(tools, tool) and open_to.allows(tool)]
    if scope.agent.depth + 1 >= scope.job.max_depth:
        allowed = [tool for tool in allowed if tool != "spawn"]
    return Task(text="", agent=name, model=model, tools=allowed)
