from typing import Annotated

from pydantic import Field

from activities.tools.tool import Arguments, DelegationTool, Effect, Team, label_key
from retinue.errors import BadInput
from retinue.store import ledger
from retinue.text import one_line, suggestion

Label = Annotated[str, Field(min_length=1, max_length=200)]


class Dropped(Arguments):
    label: Label
    reason: str = Field(min_length=1)


class Plan(DelegationTool):
    """List the labels of tasks that you will spawn later. You cannot finish until you have spawned each, or dropped it
    with a reason, which the report shows as a gap."""

    name = "plan"
    labels: list[Label] = Field([], max_length=1000)
    drop: list[Dropped] = Field([], max_length=1000)

    def run(self, team: Team) -> Effect:
        planned = {label_key(child.label): child for child in team.children if child.kind == "planned"}
        spawned = {label_key(child.label) for child in team.children if child.kind != "planned"}
        position = max((entry.position for entry in planned.values()), default=0)
        for label in map(one_line, self.labels):
            if label_key(label) not in planned and label_key(label) not in spawned:
                position += 1
                planned[label_key(label)] = ledger.child_of(team.scope.agent, position, label, "planned")
                ledger.add(team.db, [planned[label_key(label)]])
        for dropped in self.drop:
            if (key := label_key(dropped.label)) not in planned:
                raise BadInput(f"The plan has no entry {one_line(dropped.label)!r}. {suggestion(key, planned)}")
            planned[key] = ledger.close(team.db, planned[key], "skipped", f"dropped from the plan: {dropped.reason}")
        left = one_line(", ".join(entry.label for entry in planned.values() if entry.open), 2000)
        return Effect(f"Still to spawn: {left or 'nothing'}.")
