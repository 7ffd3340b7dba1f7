import asyncio
import os
import resource
import stat
from unittest.mock import patch

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from retinue.api import Options, Retinue
from retinue.standin.script import Refuse, Say
from tests.rig import call, embedded, items, spawn, team, until


def faults(printed):
    return {check["name"]: check["detail"] for check in printed.json if not check["ok"]}


def test_doctor_passes_a_sound_setup(rig):
    printed = rig.cli("doctor", rig.job({"docs/a.md": ""}, model="opus"), "--json")
    assert (printed.code, faults(printed)) == (0, {})
    assert {check["name"] for check in printed.json} >= {
        "store",
        "temporal",
        "worker",
        "sandbox",
        "key",
        "model",
        "workspace",
    }
    assert [request.body["model"] for request in rig.requests()] == ["claude-opus-5-6"]


def test_doctor_says_how_to_mend_each_fault(rolling_rig, tmp_path):
    def fault(**env):
        printed = rolling_rig.cli("doctor", "--json", **env)
        assert printed.code == 1
        return faults(printed)

    assert "retinue worker" in fault(RETINUE_TASK_QUEUE="unserved")["worker"]
    assert "same RETINUE_DATABASE_URL" in fault(RETINUE_HOME=str(tmp_path))["shared store"]
    assert "not a database URL" in fault(RETINUE_DATABASE_URL="nonsense")["store"]
    assert "nowhere" in fault(TEMPORAL_NAMESPACE="nowhere")["temporal"]
    rolling_rig.script(lambda _: Refuse(401))
    assert "Set ANTHROPIC_API_KEY" in fault()["key"]
    rolling_rig.script(lambda request: Refuse(404) if "haiku" in request.body["model"] else "OK")
    assert "has no model claude-haiku" in fault()["model"]


def test_a_store_that_cannot_be_written_stalls_a_run_visibly_and_loses_nothing(own_rig, gate):
    """A limit on the size of the worker's files does to it what a full disk would."""
    rig = own_rig
    rig.script(team(child=Say("Paid for once.", during=gate)))
    run_id = rig.start(**items("a"))
    until(lambda: gate.held)
    worker = rig.engine.worker.find()
    worker.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    gate.open()
    assert "Check that its disk has room" in until(lambda: rig.status(run_id)["warning"])
    worker.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    run = rig.watch(run_id)
    assert (run["status"], run["estimated_usd"], len(rig.requests("a"))) == ("done", 0, 1)


def test_all_that_is_kept_in_a_home_that_others_can_enter_is_private(own_rig):
    home = own_rig.settings.home
    home.mkdir(mode=0o755)
    (home / "notes.txt").touch()
    own_rig.run()
    kept = [path for path in home.iterdir() if path.name != "notes.txt" and path.stat().st_size]
    assert len(kept) >= 3
    assert [path.name for path in kept if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_a_run_is_one_trace_with_a_span_for_each_agent_and_activity(tmp_path, site):
    spans = []

    def collect(handler):
        batch = ExportTraceServiceRequest.FromString(handler.rfile.read(int(handler.headers["content-length"])))
        spans.extend(span for source in batch.resource_spans for scope in source.scope_spans for span in scope.spans)
        handler.send_response(200)
        handler.end_headers()

    site.pages = {"/v1/traces": collect}
    with embedded(tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=site.url("")) as rig:
        rig.script(team([spawn("part"), "The answer."], [call("today"), "Found."]))
        rig.run(name="whole")
    names = {span.span_id: span.name for span in spans}
    assert len({span.trace_id for span in spans}) == 1
    edges = {(names.get(span.parent_span_id), span.name) for span in spans}
    assert edges >= {(None, "whole"), ("whole", "spawn"), ("whole", "part"), ("part", "call_model"), ("part", "today")}


def test_the_python_client_starts_steers_cancels_and_waits(rig, gate):
    async def drive(retinue):
        run_id = await retinue.start(rig.job(**items("a", "b")), Options(budget=2))
        await asyncio.to_thread(until, lambda: gate.held == 2)
        first, second = (await retinue.status(run_id)).agents
        await retinue.steer(first.id, "Use euros.")
        await retinue.cancel(second.id)
        gate.open()
        return await retinue.wait(run_id)

    rig.script(team(child=Say("Found.", during=gate)))
    with patch.dict(os.environ, rig.env, clear=True):
        run = asyncio.run(drive(Retinue()))
    assert (run.budget_usd, [agent.status for agent in run.agents]) == (2, ["done", "cancelled"])
    assert "Use euros." in rig.requests("a")[1].latest
