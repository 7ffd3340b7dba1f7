import asyncio
import gzip

import pytest
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer

from tests.record_histories import HISTORIES
from worker import SANDBOX, WORKFLOWS


@pytest.mark.parametrize(
    "path", sorted(HISTORIES.rglob("*.json.gz")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_recorded_history_replays(path):
    history = WorkflowHistory.from_json(path.name, gzip.decompress(path.read_bytes()).decode())
    replayer = Replayer(workflows=WORKFLOWS, workflow_runner=SANDBOX, data_converter=pydantic_data_converter)
    assert asyncio.run(replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure is None


def test_there_are_histories_to_replay():
    assert len(list(HISTORIES.rglob("*.json.gz"))) >= 10
