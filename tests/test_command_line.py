import re
import signal
import socket
import subprocess
import sys

import pytest

from retinue.standin.script import Say
from tests.rig import ROOT, call, embedded, items, team, until


def assert_one_line(printed, code, *clues):
    assert (printed.code, printed.out) == (code, "")
    assert len(printed.err.splitlines()) == 1, printed.err
    assert all(clue in printed.err for clue in clues), printed.err


@pytest.fixture
def idle_rig(tmp_path):
    """Fails the test if the engine gets started or a run is left behind."""
    with embedded(tmp_path) as rig:
        yield rig
        assert rig.engine.supervisor is None
        assert rig.cli("runs", "--json").json == []


@pytest.mark.parametrize(
    ("job", "flags", "clue"),
    [
        ({"bugdet": 1}, [], "Did you mean 'budget'?"),
        ({"workspace": "nowhere"}, [], "nowhere is not a folder"),
        ({}, ["--workspace", "nowhere"], "nowhere is not a folder"),
        ({"model": "sonet"}, [], "Unknown model 'sonet'"),
        ({"agent": "reseacher"}, [], "Did you mean 'researcher'?"),
        ({}, ["--budget", "-1"], "--budget"),
        ({}, ["--limit", "2"], "needs a job with `items`"),
        (items(*range(20_001)), [], "more than 20,000 items"),
    ],
)
def test_a_bad_job_gets_one_line_and_starts_nothing(idle_rig, job, flags, clue):
    assert_one_line(idle_rig.cli("run", idle_rig.job(**job), *flags), 2, clue)


@pytest.mark.parametrize("argument", ["missing.yaml", "my job.yml", "oneword"])
def test_an_argument_that_must_be_a_file_is_never_taken_for_a_task(idle_rig, argument):
    assert_one_line(idle_rig.cli("run", argument), 2, "does not exist")


def test_a_missing_key_names_the_variable_and_rehearsal(idle_rig):
    assert_one_line(idle_rig.cli("run", "Do a thing", ANTHROPIC_API_KEY=None), 2, "ANTHROPIC_API_KEY", "--rehearse")


def test_an_unreachable_temporal_is_named(idle_rig):
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound_but_not_listening.getsockname()[1]}"
        printed = idle_rig.cli("run", "Do a thing", TEMPORAL_ADDRESS=address)
    assert printed.code == 1
    assert printed.err.splitlines()[-1].startswith(f"Cannot reach Temporal at {address}")


@pytest.mark.parametrize("command", ["status", "watch", "report", "transcript", "cancel", "retry"])
def test_an_unknown_run_is_bad_input(idle_rig, command):
    assert_one_line(idle_rig.cli(command, "nothing"), 2, "There is no run 'nothing'")


def test_a_wrong_key_fails_the_run_and_says_what_to_set(own_rig):
    printed = own_rig.cli("run", own_rig.job(**items("a", "b")), ANTHROPIC_API_KEY="wrong-key")
    assert printed.code == 1
    assert "rejected the key (401). Set ANTHROPIC_API_KEY" in printed.err
    assert [run["status"] for run in own_rig.cli("runs", "--json").json] == ["failed"]


def test_run_prints_its_terms_first_then_plain_lines_and_the_answer_alone_on_standard_output(rig):
    rig.script(team("The answer.\x1b[2J"))
    printed = rig.cli("run", rig.job({"docs/a.md": "a"}, **items("Acme"), budget=2))
    assert re.match(r"Model claude-sonnet-5-6, budget \$2.00, workspace .*docs\.\n", printed.err)
    assert "Acme: done" in printed.err
    assert printed.out.strip().startswith("The answer.")
    assert "\x1b" not in printed.out + printed.err


def test_the_json_of_a_run_has_the_documented_shape(rig):
    run = rig.run(**items("Acme"))
    assert run.keys() >= {"id", "status", "report", "cost_usd", "seconds", "usage", "agents", "citations"}
    assert run["usage"].keys() >= {"calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"}
    assert run["agents"][0].keys() >= {"id", "parent", "label", "status", "reason", "cost_usd"}
    assert run["agents"][0]["parent"] == run["id"] == rig.cli("runs", "--json").json[0]["id"]


def test_a_finished_run_is_read_with_no_engine(own_rig):
    rig = own_rig
    rig.script(team(child=[call("read_file", path="a.md"), "Found."]))
    run = rig.run(files={"docs/a.md": "Text of a."}, name="my job", **items("Acme"))
    rig.cli("down")
    assert rig.cli("report", "my job").out == run.report
    assert "Acme" in rig.cli("status", run["id"]).out
    assert rig.cli("watch", run["id"]).code == 0
    transcript = rig.cli("transcript", f"{run['id']}/acme").out
    assert all(text in transcript for text in ("You are a researcher", '"path": "a.md"', "Text of a.", "settled"))
    assert run["id"] in rig.cli("runs").out
    assert not rig.engine.server_is_up


def test_ctrl_c_detaches_and_says_how_to_come_back(rig, gate):
    rig.script(lambda _: Say("The answer.", during=gate))
    with rig.spawn("starter.py", "run", rig.job()) as process:
        run_id = next(line for line in process.stderr if line.startswith("Run ")).split()[1]
        next(line for line in process.stderr if "coordinator" in line)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert f"retinue watch {run_id}" in said
    assert f"retinue cancel {run_id}" in said
    assert "Traceback" not in said
    gate.open()
    assert rig.watch(run_id)["status"] == "done"


def test_log_lines_carry_the_run_and_the_agent(rig):
    run = rig.run(**items("a"))
    log = (rig.settings.home / "engine/worker.log").read_text()
    assert re.search(f"model call .*agent={run['id']}/1-a .*run={run['id']} ", log)


def test_a_run_that_no_worker_picks_up_says_so_and_can_be_cancelled(rolling_rig):
    run_id = rolling_rig.cli("run", "Do a thing", "--detach", RETINUE_TASK_QUEUE="nobody").out.strip()
    assert "No worker" in until(lambda: rolling_rig.status(run_id)["warning"])
    assert rolling_rig.command("cancel", run_id)["status"] == "cancelled"


def test_help_imports_none_of_the_slow_libraries():
    probe = "import sys, retinue.cli.app; print(*{'anthropic', 'temporalio', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], cwd=ROOT, text=True) == "\n"


def test_a_name_that_two_job_files_share_is_not_guessed_at(rig):
    ids = [rig.run(name="twice")["id"] for _ in range(2)]
    assert_one_line(rig.cli("cancel", "twice"), 2, *ids)


def test_a_base_url_with_no_scheme_is_no_outage_to_wait_for(own_rig):
    address = own_rig.env["ANTHROPIC_BASE_URL"].removeprefix("http://")
    printed = own_rig.cli("run", "Do a thing", ANTHROPIC_BASE_URL=address)
    assert printed.code == 1
    assert "ANTHROPIC_BASE_URL is not a URL" in printed.err
