from pydantic import Field

from activities.prompts.wording import notice
from activities.tools.tool import DelegationTool, Effect, Team
from retinue.errors import BadInput
from retinue.store import inbox


class MessageAgent(DelegationTool):
    """Send an instruction to a sub-agent that has not ended. It reads it at its next turn."""

    name = "message_agent"
    label: str
    text: str = Field(min_length=1)

    def run(self, team: Team) -> Effect:
        child = team.child(self.label)
        if not child.open:
            raise BadInput(f"That task has ended ({child.status}). Spawn a new one.")
        inbox.send(team.db, child.id, team.origin, notice("from_parent", text=self.text), lasting=True)
        return Effect("Sent.", wake=child.id)
