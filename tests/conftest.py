import signal
import threading
from contextlib import contextmanager

import pytest
from hypothesis import settings

from retinue.standin.prefixes import PromptCache
from tests.postgres import SERVER, new_database
from tests.rig import embedded, external
from tests.site import serving_site

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
# A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def _fresh_script(rig):
    rig.exchanges.clear()
    rig.stand_in.cache = PromptCache()
    rig.script(lambda _: "Done.")
    yield rig
    broken = [exchange.fault for exchange in rig.exchanges if exchange.fault and "too long" not in exchange.fault]
    rig.stand_in.context_window = 1_000_000
    assert not broken, "a request broke a rule of the API"


@pytest.fixture(scope="session")
def shared_engine(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("shared")) as rig:
        yield rig


@pytest.fixture
def rig(shared_engine):
    with _fresh_script(shared_engine):
        yield shared_engine


@pytest.fixture
def own_rig(tmp_path):
    """For a test that kills or restarts the engine."""
    with embedded(tmp_path) as rig, _fresh_script(rig):
        yield rig


@pytest.fixture(scope="session")
def short_history_server(tmp_path_factory):
    tuning = ["limit.historyCount.suggestContinueAsNew=40"]
    with external(tmp_path_factory.mktemp("short"), tuning=tuning) as rig:
        yield rig


@pytest.fixture
def rolling_rig(short_history_server):
    """Its server asks for continue-as-new every few turns."""
    with _fresh_script(short_history_server):
        yield short_history_server


class Gate:
    """Holds replies open until a test lets them go."""

    def __init__(self):
        self._open, self.held = threading.Event(), 0

    def __call__(self):
        self.held += 1
        self._open.wait(150)

    def open(self):
        self._open.set()


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


@pytest.fixture
def site():
    with serving_site() as site:
        yield site


@pytest.fixture
def postgres():
    if not SERVER:
        pytest.skip("TEST_POSTGRES_URL is not set")
    with new_database() as url:
        yield url
