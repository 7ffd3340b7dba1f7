import gzip
import json
import secrets
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from retinue.errors import RetinueError
from retinue.settings import Settings
from retinue.store import schema, sources
from retinue.store.database import Store
from tests.record_store import STORES, contents, restore
from tests.rig import ROOT, embedded


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    return Settings(tmp_path / "home", request.getfixturevalue("postgres") if request.param == "postgres" else "")


def test_the_migrations_build_the_schema_that_the_code_uses(settings):
    with Store(settings).reading() as db:
        context = MigrationContext.configure(db)
        assert (context.get_current_revision(), compare_metadata(context, schema.metadata)) == (schema.HEAD, [])


def test_a_store_from_a_newer_release_is_refused(settings):
    with Store(settings).writing() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RetinueError, match="Upgrade Retinue"):
        Store(settings)


def test_processes_that_migrate_at_once_do_no_harm(settings, tmp_path):
    """On PostgreSQL they are on different machines, so each has its own home."""
    homes = [tmp_path / f"home{number}" if settings.database_url else settings.home for number in range(3)]
    environments = ({"RETINUE_HOME": str(home), "RETINUE_DATABASE_URL": settings.database_url} for home in homes)
    processes = [subprocess.Popen([sys.executable, ROOT / "starter.py", "runs"], env=env) for env in environments]
    assert [process.wait() for process in processes] == [0, 0, 0]


@pytest.mark.parametrize("path", sorted(STORES.glob("*.json.gz")), ids=lambda path: path.name)
def test_a_store_of_each_released_format_opens_whole(settings, tmp_path, path):
    def holds(now, then):
        """A later release may add keys."""
        if isinstance(then, dict):
            return all(key in now and holds(now[key], value) for key, value in then.items())
        return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then

    recorded = json.loads(gzip.decompress(path.read_bytes()))
    restore(settings, recorded)
    with embedded(tmp_path, RETINUE_DATABASE_URL=settings.database_url) as rig:
        assert holds(contents(rig), recorded["contents"])


def test_the_current_format_has_been_recorded():
    assert (STORES / f"{schema.HEAD}.json.gz").exists()


def test_a_source_may_have_a_very_long_name(settings):
    name = "https://a.example/" + secrets.token_hex(3000)
    with Store(settings).writing() as db:
        sources.add(db, "run", {name: "Text."})
        assert (sources.snapshots(db, "run", name), sources.snapshots(db, "run", name + "x")) == (["Text."], [])
