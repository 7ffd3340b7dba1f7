import json
import socket
import stat
import subprocess
import sys

import psutil
import pytest

from retinue.engine.state import Process, is_alive, stop
from retinue.standin.script import Say
from tests.rig import binary, kill, until


def test_up_takes_a_free_port_restarts_what_died_and_down_stops_it_all(own_rig):
    rig = own_rig
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        busy = stranger.getsockname()[1]
        first = rig.cli("up", "--json", RETINUE_SERVER_PORT=str(busy)).json
    assert first.keys() == {"address", "ui", "server_pid", "worker_pid"}
    assert first["address"] != f"127.0.0.1:{busy}"
    assert rig.cli("up", "--json").json == first
    assert stat.S_IMODE(rig.settings.home.stat().st_mode) == 0o700

    before = rig.engine
    kill(before.supervisor)
    kill(before.worker)
    until(lambda: not is_alive(before.worker) and not is_alive(before.supervisor))
    second = rig.cli("up", "--json").json
    assert second["server_pid"] == first["server_pid"]
    assert second["worker_pid"] != first["worker_pid"]

    engine = rig.engine
    rig.cli("down")
    assert not any(map(is_alive, (engine.supervisor, engine.server, engine.worker)))


@pytest.mark.parametrize(("failures", "starts"), [(1, True), (1000, False)])
def test_a_server_that_dies_as_it_starts_is_tried_again_but_not_for_ever(own_rig, tmp_path, failures, starts):
    tries, wrapper = tmp_path / "tries", tmp_path / "temporal"
    wrapper.write_text(
        f'#!/bin/sh\necho >> "{tries}"\n[ $(wc -l < "{tries}") -gt {failures} ] && exec "{binary()}" "$@"\n'
    )
    wrapper.chmod(0o700)
    printed = own_rig.cli("up", PATH=f"{tmp_path}:{own_rig.env['PATH']}")
    assert (printed.code == 0, "server did not start" in printed.err) == (starts, not starts)


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux shows such a process as a zombie")
def test_a_dying_process_is_not_used_and_stop_waits_for_its_last_thread():
    program = "import ctypes, os, threading\n"
    program += "threading.Thread(target=lambda: os.read(0, 1) or os._exit(0)).start()\n"
    program += "ctypes.CDLL(None).pthread_exit(None)"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as child:
        process = Process.of(child.pid)
        until(lambda: psutil.Process(child.pid).status() == psutil.STATUS_ZOMBIE)
        assert not is_alive(process)
        stop(process, grace=0)
        assert child.poll() == -9


def test_histories_are_kept_for_thirty_days(rig):
    from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest

    rig.cli("up")
    request = DescribeNamespaceRequest(namespace="default")
    described = rig.temporal(lambda client: client.workflow_service.describe_namespace(request))
    assert described.config.workflow_execution_retention_ttl.seconds == 30 * 86400


def test_a_worker_with_other_credentials_is_replaced_only_when_idle_and_never_for_a_missing_key(own_rig, gate):
    rig = own_rig
    keyless = rig.cli("up", "--json", ANTHROPIC_API_KEY=None).json["worker_pid"]
    rig.script(lambda _: Say("The answer.", during=gate))
    run_id = rig.start()
    keyed = rig.engine.worker.pid
    assert keyed != keyless
    until(lambda: gate.held)
    refused = rig.cli("run", "Do a thing", ANTHROPIC_API_KEY="another-key")
    assert refused.code == 1
    assert "up --restart" in refused.err
    gate.open()
    assert rig.watch(run_id)["status"] == "done"
    assert rig.cli("run", "Do a thing", "--rehearse", ANTHROPIC_API_KEY=None).code == 0
    assert rig.engine.worker.pid == keyed
    assert rig.cli("up", "--restart", "--json").json["worker_pid"] != keyed


def test_two_first_runs_started_together_share_one_engine(own_rig):
    processes = [own_rig.spawn("starter.py", "run", "Do a thing", "--json") for _ in range(2)]
    printed = [process.communicate() for process in processes]
    assert [json.loads(out)["status"] for out, _ in printed] == ["done", "done"]
    assert sum("Started the engine" in err for _, err in printed) == 1
