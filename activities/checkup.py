"""The worker's part of `retinue doctor`: what only it can know."""

import socket
from pathlib import Path

from temporalio import activity

from activities.model.api import Api, Progress
from activities.once import Once
from retinue.contracts import names
from retinue.contracts.messages import Check, Checks, CheckupOrder
from retinue.store import blobs
from retinue.store.database import Store


class Checkups:
    def __init__(self, store: Store, once: Once, api: Api) -> None:
        self._store, self._once, self._api = store, once, api

    @activity.defn(name=names.CHECK_UP)
    async def check_up(self, digest: str) -> Checks:
        """The order is in the store, and is carried out once, so that reaching Temporal is not enough to spend."""
        if (order := await self._store.read(blobs.find, digest)) is None:
            advice = "Give this command and every worker the same RETINUE_DATABASE_URL."
            return Checks(
                checks=[Check(name="shared store", ok=False, detail=f"The worker has another store. {advice}")]
            )
        work = CheckupOrder.model_validate_json(order)
        return Checks.model_validate_json(await self._once.get("checkup", digest, lambda: self._check(work), 120))

    async def _check(self, order: CheckupOrder) -> str:
        checks = [Check(name="shared store", ok=True, detail=f"The worker on {socket.gethostname()} reads it too.")]
        if order.workspace:
            seen = Path(order.workspace).is_dir()  # noqa: ASYNC240
            advice = "is there." if seen else "is not there on the worker. Mount it at that path on every worker."
            checks.append(Check(name="workspace", ok=seen, detail=f"{order.workspace} {advice}"))
        models = []
        for model in order.models:
            body = {"model": model, "max_tokens": 16, "messages": [{"role": "user", "content": "Say OK."}]}
            failure = (await self._api.attempt(Progress(body), rehearsal=False)).failure
            if failure and failure.kind in ("keyless", "account", "outage"):
                advice = ". Check the network and ANTHROPIC_BASE_URL" * (failure.kind == "outage")
                checks.append(Check(name="key", ok=False, detail=f"{_sentence(failure.reason)}{advice}."))
                break
            detail = f"{model}: {failure.reason}." if failure else f"{model} answers."
            models.append(Check(name="model", ok=not failure, detail=detail))
        else:
            checks.append(Check(name="key", ok=True, detail="The API accepts the worker's key."))
        return Checks(checks=checks + models).model_dump_json()


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
