"""Where a report is to be sent, and how that has gone."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.store.database import Db, insert_new
from retinue.store.schema import deliveries


class Delivery(BaseModel):
    run_id: str
    # In the job's `deliver` list.
    position: int
    # A folder, or the name of the variable that holds a URL.
    target: str
    state: Literal["pending", "retrying", "sent", "failed"] = "pending"
    error: str | None = None


def add(db: Db, rows: list[Delivery]) -> None:
    insert_new(db, deliveries, [row.model_dump() for row in rows])


def of(db: Db, run_id: str) -> list[Delivery]:
    rows = db.execute(sa.select(deliveries).where(deliveries.c.run_id == run_id).order_by(deliveries.c.position))
    return [Delivery.model_validate(row) for row in rows.mappings()]


def save(db: Db, delivery: Delivery) -> None:
    this = (deliveries.c.run_id == delivery.run_id) & (deliveries.c.position == delivery.position)
    db.execute(sa.update(deliveries).where(this).values(state=delivery.state, error=delivery.error))
