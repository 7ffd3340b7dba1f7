"""Sends a finished run's report. It outlives the run, so that a service that is down does not hold up the next."""

import asyncio

from temporalio import workflow

from retinue.contracts import names
from retinue.contracts.messages import DeliveryOrder
from workflows import steps


@workflow.defn(name=names.DELIVERY)
class Delivery:
    @workflow.run
    async def run(self, orders: list[DeliveryOrder]) -> list[str]:
        return await asyncio.gather(*map(steps.deliver, orders))
