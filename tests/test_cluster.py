import asyncio
import json
import re
import ssl
import threading
import zlib
from contextlib import suppress

import pytest
import sqlalchemy as sa
import trustme
import yaml

from retinue.engine.server import free_port
from retinue.settings import Settings
from retinue.standin.script import Call, Refuse, Say
from retinue.store import schema
from retinue.store.database import Store
from tests.cluster import run_on_cluster
from tests.postgres import administer
from tests.rig import KEY, ROOT, call, embedded, external, items, team, until
from tests.test_reuse import again, folder_job


def test_three_workers_finish_a_job_while_one_is_killed_for_good(postgres, tmp_path):
    run, billed, wrong = run_on_cluster(tmp_path, postgres, 120)
    assert (run["status"], len(run["agents"]), wrong) == ("done", 120, [])
    assert run["cost_usd"] - run["estimated_usd"] - 1e-9 <= billed <= run["cost_usd"] + 1e-9


def test_the_budget_and_a_429_hold_across_workers(postgres, tmp_path):
    with external(tmp_path, workers=2, RETINUE_DATABASE_URL=postgres) as rig:
        until(lambda: (tmp_path / "processes.log").read_text().count("worker ready") == 2)
        rig.script(lambda request: "word " * 6000 if rig.exchanges else Refuse(429, retry_after=3))
        first = rig.start("--solo")
        until(lambda: "rate limited" in (rig.status(first)["coordinator"]["step"] or "") or rig.requests())
        run = rig.run(**items(*range(40)), budget=1)
        assert all(each.at >= rig.exchanges[0].at + 3 for each in rig.exchanges[1:])
        assert 0.5 < run["cost_usd"] <= 1
        assert run["cost_usd"] + rig.watch(first)["cost_usd"] == pytest.approx(rig.billed)


def test_a_lost_database_stalls_a_run_visibly_and_loses_nothing(postgres, tmp_path, gate):
    name = sa.make_url(postgres).database
    with embedded(tmp_path, RETINUE_DATABASE_URL=postgres) as rig:
        rig.script(team(child=Say("Paid for once.", during=gate)))
        with rig.spawn("starter.py", "run", rig.job(**items("a")), "--json") as watching:
            until(lambda: gate.held)
            next(line for line in watching.stderr if "a: running" in line)
            administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            administer(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
            gate.open()
            assert any("is unavailable" in line for line in watching.stderr)
            until(lambda: "is unavailable" in (rig.settings.home / "engine/worker.log").read_text())
            assert rig.cli("runs").err.count("\n") == 1
            administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            run = json.loads(watching.communicate()[0])
        assert (run["status"], run["estimated_usd"], len(rig.requests("a"))) == ("done", 0, 1)


def test_the_compose_files_worker_runs_and_no_secret_is_left_anywhere(postgres, tmp_path):
    """Its command and environment are the files' own, with loopback in place of the services' names."""
    compose, url = yaml.safe_load((ROOT / "docker-compose.yml").read_text()), sa.make_url(postgres)
    command = [
        word
        for line in re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", (ROOT / "Dockerfile").read_text(), re.M)
        for word in json.loads(line)
    ]
    env = compose["services"]["worker"]["environment"] | {"PGPASSWORD": url.password, "ANTHROPIC_API_KEY": KEY}
    env["RETINUE_DATABASE_URL"] = env["RETINUE_DATABASE_URL"].replace(
        "postgres/retinue", f"{url.host}:{url.port}/{url.database}"
    )
    del env["TEMPORAL_ADDRESS"]
    assert command == ["retinue", "worker"]
    assert all(
        port.startswith("127.0.0.1:") for service in compose["services"].values() for port in service.get("ports", [])
    )

    with external(tmp_path, workers=0, RETINUE_DATABASE_URL=postgres) as rig:
        rig.add_worker("starter.py", *command[1:], **env, RETINUE_HOME=str(tmp_path / "worker-home"))
        echo = Refuse(403, f"Denied: {KEY} {url.password}")
        tools = "import os\ndef look() -> str:\n    return str(os.environ)"
        rig.script(
            team(child=lambda request: echo if request.task == "b" else "Found." if request.turn else call("look"))
        )
        run = rig.run(files={"tools.py": tools}, tools="tools.py", **items("a", "b"))
        assert run.statuses == {"a": "done", "b": "failed"}
        assert rig.cli("report", run["id"], RETINUE_HOME=str(tmp_path / "another-machine")).out == run.report
        seen = [run.err, *(str(rig.history(each["id"]).events) for each in [run, *run["agents"]])]
    with Store(Settings(tmp_path, postgres)).reading() as db:
        seen += [str(db.execute(table.select()).all()) for table in schema.metadata.tables.values()]
        seen += [zlib.decompress(row.body).decode() for row in db.execute(schema.blobs.select())]
    seen += [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(secret in text for secret in (KEY, url.password) for text in seen)
    logged = [
        json.loads(line) for line in (tmp_path / "processes.log").read_text().splitlines() if line.startswith("{")
    ]
    assert any(line["event"] == "model call" and line["run"] == run["id"] for line in logged)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_prune_frees_transcripts_and_sources_and_keeps_reports_and_reuse(request, tmp_path, store):
    with embedded(
        tmp_path, RETINUE_DATABASE_URL=request.getfixturevalue("postgres") if store == "postgres" else ""
    ) as rig:
        job = folder_job(rig)
        first = again(rig, job)
        assert rig.cli("prune", "--json").json["runs"] == 0
        pruned = rig.cli("prune", "--older-than", "0s", "--json").json
        assert (pruned["runs"], pruned["bytes"] > 1000) == (1, True)
        assert rig.cli("transcript", first["agents"][0]["id"], "--json").json["entries"] == []
        assert rig.cli("report", first["id"]).out == first.report
        second = again(rig, job)
        assert (rig.exchanges, second["citations"]) == ([], {"verified": 2, "unverified": 0})
        assert rig.command("retry", first["id"])["status"] == "done"
        assert rig.cli("stats", "--json").json


def test_twenty_runs_at_once_all_finish(rig):
    rig.script(team(child=[call("today"), "Found."]))
    job = rig.job(**items("a", "b", "c"))
    started = [rig.cli("run", job, "--detach").out.strip() for _ in range(20)]
    assert [rig.watch(run_id)["status"] for run_id in started] == ["done"] * 20


def test_a_run_of_a_thousand_items_does_not_starve_a_small_one(rig, gate):
    rig.script(team(child=lambda request: Say("Found.", during=gate if request.task.isdecimal() else None)))
    large = rig.start(**items(*range(1000)), budget=100)
    until(lambda: gate.held == 20)
    assert rig.run(**items("small"))["status"] == "done"
    assert rig.command("cancel", large)["status"] == "cancelled"


def test_a_worker_that_cannot_see_the_workspace_says_so_and_gives_no_wrong_answer(rig, gate):
    rig.script(team(child=[Say(calls=[Call("read_file", {"path": "a.md"})], during=gate), "Found."]))
    job = rig.job({"docs/a.md": "The text."}, **items("a"))
    run_id = rig.cli("run", job, "--detach").out.strip()
    until(lambda: gate.held)
    job.with_name("docs").rename(job.with_name("unmounted"))
    gate.open()
    until(lambda: "cannot see the workspace" in str(rig.status(run_id)["agents"]))
    job.with_name("unmounted").rename(job.with_name("docs"))
    assert (rig.watch(run_id)["status"], rig.outputs) == ("done", ["The text."])


def test_temporal_is_reached_over_tls_with_an_api_key(tmp_path):
    """The dev server has neither, so a proxy on loopback ends the TLS. Nothing checks the key."""
    authority, context, port = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), free_port()
    authority.issue_cert("temporal.example").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context.set_alpn_protocols(["h2"])

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        server_reader, server_writer = await asyncio.open_connection(*rig.env["TEMPORAL_ADDRESS"].split(":"))
        await asyncio.gather(pipe(reader, server_writer), pipe(server_reader, writer))

    loop = asyncio.new_event_loop()
    loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", port, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    secure = {
        "TEMPORAL_ADDRESS": f"127.0.0.1:{port}",
        "TEMPORAL_API_KEY": "temporal-key",
        "TEMPORAL_TLS_SERVER_NAME": "temporal.example",
    }
    trusting = secure | {"TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(tmp_path / "ca.pem")}
    with external(tmp_path, workers=0) as rig:
        rig.add_worker(**trusting)
        assert rig.cli("run", "Do a thing", **trusting).code == 0
        assert "Cannot reach Temporal" in rig.cli("run", "Do a thing", **secure).err
    loop.call_soon_threadsafe(loop.stop)
