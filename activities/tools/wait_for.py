from activities.tools.tool import DelegationTool, Effect, Team
from retinue.contracts.messages import Wait


class WaitFor(DelegationTool):
    """Wait for the results of the tasks with these labels, or of all."""

    name = "wait_for"
    labels: list[str] | None = None

    def run(self, team: Team) -> Effect:
        if not self.labels:
            return Effect("Waited.", Wait())
        awaited = {child.position for child in map(team.child, self.labels) if child.open}
        return Effect("Waited.", Wait(positions=sorted(awaited)))
