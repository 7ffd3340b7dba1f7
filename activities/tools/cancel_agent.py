from activities.tools.tool import DelegationTool, Effect, Team
from retinue.store import ledger


class CancelAgent(DelegationTool):
    """Stop a sub-agent whose result you no longer need. The report shows it as a gap."""

    name = "cancel_agent"
    label: str
    reason: str = ""

    def run(self, team: Team) -> Effect:
        reason = ": ".join(filter(None, ["cancelled by its parent", self.reason]))
        child = ledger.close(team.db, team.child(self.label), "cancelled", reason)
        return Effect(f"Its status is {child.status}.", cancel=child.id if child.status == "cancelled" else None)
