from pydantic import Field

from activities.results import whole_result
from activities.tools.tool import DelegationTool, Effect, Team, page_of
from retinue.errors import BadInput


class ReadResult(DelegationTool):
    """Read a task's whole result, in pages, from a character `offset`."""

    name = "read_result"
    label: str
    offset: int = Field(0, ge=0)

    def run(self, team: Team) -> Effect:
        child = team.child(self.label)
        if child.open or not (text := whole_result(team.db, child)):
            raise BadInput(f"That task has no result: its status is {child.status}.")
        return Effect(page_of(text, self.offset, team.scope.page_size))
