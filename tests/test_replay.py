import asyncio
import gzip

import pytest
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from tests.record_histories import HISTORIES
from worker import WORKFLOWS

# It imports `workflows` afresh, and so refuses any call in them to a clock, a file or a source of chance.
STRICT = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("retinue"))


@pytest.mark.parametrize(
    "path", sorted(HISTORIES.rglob("*.json.gz")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_recorded_history_replays(path):
    history = WorkflowHistory.from_json(path.name, gzip.decompress(path.read_bytes()).decode())
    replayer = Replayer(
        workflows=WORKFLOWS,
        workflow_runner=STRICT,
        unsandboxed_workflow_runner=STRICT,
        data_converter=pydantic_data_converter,
    )
    assert asyncio.run(replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure is None


def test_there_are_histories_to_replay():
    assert len(list(HISTORIES.rglob("*.json.gz"))) >= 10
