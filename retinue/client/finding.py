"""From what a person typed to the agent that they meant."""

from retinue.errors import BadInput
from retinue.store import ledger, runs
from retinue.store.database import Db
from retinue.text import one_line


def find_agent(db: Db, name: str) -> ledger.Agent:
    """By its id. A job's name stands for its latest run, and a label or number for a sub-agent, as in `name/acme`."""
    if agent := ledger.find(db, name):
        return agent
    head, _, label = name.partition("/")
    run_id = runs.latest_named(db, name) or (head if runs.find(db, head) else runs.latest_named(db, head))
    if run_id is None:
        raise BadInput(f"There is no run {one_line(head, 100)!r}. `retinue runs` lists them.")
    if not label or runs.latest_named(db, name):
        return ledger.get(db, run_id)
    rows = ledger.tree(db, run_id)[1:]
    found = [row for row in rows if label.casefold() in (row.label.casefold(), row.id.removeprefix(run_id + "/"))]
    found = found or [row for row in rows if (row.depth, str(row.position)) == (1, label)]
    if len(found) != 1:
        number = "several agents" if found else "no agent"
        raise BadInput(
            f"{run_id} has {number} called {one_line(label, 100)!r}. `retinue status {run_id}` shows their ids."
        )
    return found[0]


def lock_agent(db: Db, name: str) -> ledger.Agent:
    agent = find_agent(db, name)
    runs.lock(db, agent.run_id)
    return ledger.get(db, agent.id)
