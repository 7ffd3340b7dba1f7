"""Sends a report to a folder, a webhook, or a service that apprise knows."""

import asyncio
import logging
import os
import tempfile
import time
from pathlib import Path

import httpx2
import structlog
from temporalio import activity

from activities.holding import Hold
from activities.scope import Scope
from retinue.client import copies
from retinue.contracts import names
from retinue.contracts.messages import DeliveryOrder
from retinue.errors import BadInput
from retinue.jobs.job import Destination
from retinue.reports.page import render_html
from retinue.reports.report import Report
from retinue.reports.summary import notification
from retinue.store import blobs, deliveries
from retinue.store.database import Db, Store
from retinue.text import one_line

_RETRY_SECONDS = 24 * 3600
# A day can pass while a laptop sleeps.
_LEAST_ATTEMPTS = 20
_LONGEST_BACKOFF = 900
log = structlog.get_logger()


class Deliveries:
    def __init__(self, store: Store) -> None:
        self._store = store

    @activity.defn(name=names.DELIVER)
    async def deliver(self, order: DeliveryOrder) -> str:
        delivery, destination, report, files = await self._store.read(_load, order)
        if delivery.state in ("sent", "failed"):
            return delivery.state
        try:
            if destination.folder:
                await asyncio.to_thread(copies.write_all_formats, destination.folder, report, files)
            else:
                await _notify(destination.url_env or "", report)
            delivery.state, delivery.error = "sent", None
        except Exception as error:
            # Other errors' text can hold the URL, which is a secret.
            plain = isinstance(error, BadInput | PermissionError | NotADirectoryError | FileExistsError)
            delivery.error = one_line(str(error)) if plain else getattr(error, "strerror", None) or type(error).__name__
            given_up = time.time() - activity.info().scheduled_time.timestamp() > _RETRY_SECONDS
            delivery.state = "failed" if given_up and activity.info().attempt > _LEAST_ATTEMPTS else "retrying"
        await self._store.write(deliveries.save, delivery)
        log.info("delivery", target=delivery.target, state=delivery.state, error=delivery.error)
        if delivery.state == "retrying":
            raise Hold(delivery.error or "", 2 ** min(activity.info().attempt - 1, 10)).error(_LONGEST_BACKOFF)
        return delivery.state


def _load(db: Db, order: DeliveryOrder) -> tuple[deliveries.Delivery, Destination, Report, dict[str, str]]:
    scope = Scope.read(db, order.run, order.run)
    [delivery] = [each for each in deliveries.of(db, order.run) if each.position == order.position]
    report = Report.load(db, scope.run)
    files = {path: blobs.get(db, digest) for path, digest in report.files.items()}
    return delivery, scope.job.deliver[order.position], report, files


async def _notify(variable: str, report: Report) -> None:
    if not (url := os.environ.get(variable, "").strip()):
        raise BadInput(f"{variable} is not set where the worker runs. Set it, and restart the worker")
    if not url.lower().startswith(("http://", "https://")):
        return await asyncio.to_thread(_through_apprise, variable, url, report)
    title, body = notification(report)
    payload = {"text": f"{title}\n{body}", "report": report.model_dump(mode="json")}
    async with (
        asyncio.timeout(30),
        httpx2.AsyncClient(timeout=30) as client,
        client.stream("POST", url, json=payload) as response,
    ):
        if not response.is_success:
            raise BadInput(f"the webhook answered {response.status_code}")
    return None


def _through_apprise(variable: str, url: str, report: Report) -> None:
    try:
        import apprise
    except ImportError:
        raise BadInput("the worker needs Retinue's `deliver` extra") from None
    logging.getLogger("apprise").disabled = True  # Its warnings can hold the URL.
    services = apprise.Apprise()
    if not services.add(url):
        raise BadInput(f"{variable} is not a URL that apprise knows")
    title, body = notification(report)
    with tempfile.TemporaryDirectory() as folder:
        (page := Path(folder) / "report.html").write_text(render_html(report), encoding="utf-8")
        by_mail = url.lower().startswith("mailto")
        if not services.notify(
            body, title, body_format=apprise.NotifyFormat.TEXT, attach=str(page) if by_mail else None
        ):
            raise BadInput("the service refused it, or could not be reached")
