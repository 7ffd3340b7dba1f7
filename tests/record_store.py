"""Records a store in the current format, for later releases to open: `python -m tests.record_store`."""

import base64
import gzip
import json
import tempfile
from pathlib import Path

import sqlalchemy as sa
from alembic import command, config

from retinue.standin.script import Refuse
from retinue.store import schema
from retinue.store.database import Store
from tests.rig import ROOT, call, embedded, items, spawn, team

STORES = Path(__file__).with_name("stores")


def contents(rig):
    """All that a user can read of the runs, less the paths of copies."""
    runs = [rig.status(run["id"]) for run in rig.cli("runs", "--json").json]
    reports = [rig.cli("report", run["id"], "--json").json for run in runs]
    agents = [agent["id"] for run in runs for agent in [run, *run["agents"]]]
    return {
        "runs": [
            {key: value for key, value in each.items() if key not in ("report", "output")} for each in runs + reports
        ],
        "transcripts": [rig.cli("transcript", agent, "--json").json for agent in agents],
    }


def restore(settings, recorded):
    url = (
        settings.database_url.replace("postgresql:", "postgresql+psycopg:") or f"sqlite:///{settings.folder()}/store.db"
    )
    alembic = config.Config()
    alembic.set_main_option("script_location", str(ROOT / "retinue/store/migrations"))
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as db:
        alembic.attributes["connection"] = db
        command.upgrade(alembic, recorded["format"])
        for name, rows in recorded["tables"].items():
            rows = [row | {"body": base64.b64decode(row["body"])} for row in rows] if name == "blobs" else rows
            if rows:
                db.execute(sa.Table(name, sa.MetaData(), autoload_with=db).insert(), rows)


def main():
    with tempfile.TemporaryDirectory(prefix="retinue-sample-") as folder, embedded(Path(folder)) as rig:
        answer = '[Found](a.md "The text of a")\n```json\n{"price": "12"}\n```'
        moves = [call("read_file", path="a.md"), answer]
        rig.script(team(child=lambda request: Refuse(400) if request.task == "b" else moves[request.turn]))
        job = rig.job(
            {"docs/a.md": "The text of a."}, **items("a", "b"), fields={"price": "It"}, deliver={"folder": "out"}
        )
        rig.command("run", job)
        rig.script(lambda _: "A follow-up's answer.")
        rig.command("ask", job.stem, "And then?")
        rig.script(team([call("write_file", path="a.md", content="Kept."), spawn("c"), "The answer."]))
        rig.run()
        with Store(rig.settings).reading() as db:
            tables = {
                name: list(map(dict, db.execute(table.select()).mappings()))
                for name, table in schema.metadata.tables.items()
            }
        recorded = {"format": schema.HEAD, "tables": tables, "contents": contents(rig)}
    text = json.dumps(recorded, default=lambda body: base64.b64encode(body).decode())
    STORES.mkdir(exist_ok=True)
    with (STORES / f"{schema.HEAD}.json.gz").open("xb") as file:
        file.write(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
