"""For `retinue doctor`. That this runs at all shows that a worker is alive and that its sandbox works."""

from temporalio import workflow

from retinue.contracts import names
from retinue.contracts.messages import Checks
from workflows import steps


@workflow.defn(name=names.CHECKUP)
class Checkup:
    @workflow.run
    async def run(self, order: str) -> Checks:
        return await steps.check_up(order)
