from pydantic import Field

from activities.results import shown_result
from activities.tasks import staff
from activities.tools.tool import Arguments, DelegationTool, Effect, Team, label_key
from retinue.contracts.messages import Wait
from retinue.store import ledger
from retinue.store.ledger import Agent, Task
from retinue.text import clip, count, one_line


class NewTask(Arguments):
    label: str = Field(min_length=1, max_length=200, description="A short, unique name")
    task: str = Field(min_length=1)
    agent: str | None = None
    model: str | None = Field(None, description="haiku, sonnet or opus; default: the agent's")
    tools: list[str] | None = Field(None, description="Default: the agent's. Add spawn to let it delegate")
    context: str | None = None


class Spawn(DelegationTool):
    """Start sub-agents in parallel, one for each task, and get their results. `context` is background that all of them
    need. With wait=false you go on at once, and the results arrive in later messages."""

    name = "spawn"
    tasks: list[NewTask] = Field(min_length=1, max_length=1000)
    context: str | None = None
    wait: bool = True

    def run(self, team: Team) -> Effect:
        if team.scope.agent.depth >= team.scope.job.max_depth:
            return Effect(
                "Not started.", limit=f"it tried to delegate past the depth limit of {team.scope.job.max_depth}"
            )
        repeats = self._add_rows(team)
        own = [child for child in team.children if child.origin == team.origin]
        lines = [f"Started {count(len(own), 'task')}."]
        for child in repeats:
            lines.append(f"{one_line(child.label)} repeats a task, and does not run again.")
            lines += ["To try it afresh, give it a new label."] * (child.status == "failed")
            lines += [shown_result(team.db, team.scope, child)] * child.delivered
        limit = next((child.reason for child in own if child.reason == _full(team)), None)
        awaited = Wait(positions=[child.position for child in own + repeats])
        return Effect(clip("\n".join(lines), team.scope.page_size), awaited if self.wait else None, limit)

    def _add_rows(self, team: Team) -> list[Agent]:
        """Adds the tasks that are new, and returns the earlier rows of those that are not."""
        db, scope = team.db, team.scope
        own, position = ledger.task_of(db, scope.agent), team.last_position
        known = {(label_key(child.label), child.task_key): child for child in team.children}
        labels = {label_key(child.label) for child in team.children if child.kind != "planned"}
        places = scope.job.max_agents - ledger.spawned_count(db, scope.run.id)
        rows: list[Agent] = []
        tasks: list[Task] = []
        repeats: dict[str, Agent] = {}
        for new in self.tasks:
            task = staff(scope, own, new.agent or "", new.model or "", new.tools)
            task.text, task.context = new.task, "\n\n".join(filter(None, [self.context, new.context]))
            label = one_line(new.label) or "task"
            if earlier := known.get((label_key(label), task.key)):
                if earlier.origin != team.origin:
                    repeats[earlier.id] = earlier
                continue
            position += 1
            row = known[label_key(label), task.key] = ledger.child_of(scope.agent, position, label)
            row.origin = team.origin
            if len(rows) >= places:
                row.status, row.reason = "skipped", _full(team)
            labels.add(label_key(label))
            rows.append(row)
            tasks.append(task)
        ledger.add(db, rows, tasks)
        for entry in team.children:
            if entry.kind == "planned" and label_key(entry.label) in labels:
                ledger.remove(db, entry.id)
        team.children.extend(rows)
        return list(repeats.values())


def _full(team: Team) -> str:
    return f"the run reached its limit of {count(team.scope.job.max_agents, 'spawned agent')}"
