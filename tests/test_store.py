import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from retinue.errors import RetinueError
from retinue.settings import Settings
from retinue.store import schema
from retinue.store.database import Store


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path, database_url="")


def test_the_migrations_build_the_schema_that_the_code_uses(settings):
    with Store(settings).reading() as db:
        context = MigrationContext.configure(db)
        assert (context.get_current_revision(), compare_metadata(context, schema.metadata)) == (schema.HEAD, [])


def test_a_store_from_a_newer_release_is_refused(settings):
    with Store(settings).writing() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RetinueError, match="Upgrade Retinue"):
        Store(settings)
