import subprocess
import sys
from pathlib import Path

import pytest

from retinue.engine.server import free_port, listens
from retinue.engine.state import Process
from retinue.standin.script import Call, Say
from tests.rig import KEY, call, external, items, kill, team, until

FUNCTIONS = '''
import os, time
from pathlib import Path
from textwrap import dedent

def price(product: str, quantity: int = 1) -> dict:
    """Look up a price."""
    print("noise")
    return {"product": product, "dollars": 12 * quantity}

async def environment() -> str:
    return str(dict(os.environ))

def broken() -> None:
    raise ValueError("no such customer")

def crash() -> None:
    os._exit(9)

def send(to: str, hold: bool = False) -> str:
    with open("sent.txt", "a") as log:
        log.write(to + "\\n")
    while hold and not Path("release").exists():
        time.sleep(0.05)
    return "Sent."

def _private() -> None: ...
'''
SERVER = '''
import os, sys
from mcp.server import MCPServer

server, seen = MCPServer("test"), []

@server.tool()
def remember(word: str) -> str:
    """Add a word to the list."""
    seen.append(word)
    return " ".join([*seen, os.environ.get("SHOP_PASS", ""), os.environ.get("ANTHROPIC_API_KEY", "")]).strip()

server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
'''
OWN = {"files": {"tools.py": FUNCTIONS}, "tools": "tools.py"}


def sent(job):
    log = job.with_name("sent.txt")
    return log.read_text().split() if log.exists() else []


def test_typed_functions_are_tools_and_their_faults_are_errors_for_the_model(rig):
    calls = [
        Call("price", {"product": "a", "quantity": 2}),
        Call("price", {"quantity": "x"}),
        Call("broken"),
        Call("crash"),
    ]
    good, bad, broken, crashed, environment = rig.use([*calls, Call("environment")], **OWN)
    assert good == '{"product":"a","dollars":24}'
    assert all(
        clue in output for clue, output in (("product", bad), ("no such customer", broken), ("status 9", crashed))
    )
    assert "PATH" in environment
    assert "ANTHROPIC" not in environment
    offered = {tool["name"]: tool for tool in rig.requests()[0].body["tools"]}
    assert (offered["price"]["description"], offered["price"]["input_schema"]["required"]) == (
        "Look up a price.",
        ["product"],
    )
    assert not offered.keys() & {"_private", "dedent", "Path"}
    scheduled = {
        event.activity_task_scheduled_event_attributes.activity_type.name
        for event in rig.history(rig.last["id"]).events
    }
    assert {"price", "broken"} <= scheduled


def test_a_function_that_never_returns_is_stopped(rig):
    assert "stopped after 4 s" in rig.use(call("send", to="a", hold=True), **OWN, tool_timeout="4s")[0]


@pytest.mark.parametrize(
    ("job", "clue"),
    [
        ({"files": {"tools.py": "def f(x): ..."}}, "needs a name and a type"),
        ({"files": {"tools.py": "import missing_module"}}, "missing_module"),
        ({"files": {"tools.py": "def spawn() -> None: ..."}}, "cannot be called spawn"),
        ({"approve": ["sned"]}, "Did you mean 'send'?"),
        ({"mcp": {"shop": {"command": "no-such-program"}}}, "MCP server shop failed"),
        ({"mcp": {"shop": {"command": "x", "env": ["UNSET_NAME"]}}}, "UNSET_NAME is not set"),
    ],
)
def test_tools_that_cannot_be_used_fail_the_run_before_it_spends(rig, job, clue):
    run = rig.run(**OWN | job)
    assert (run["status"], rig.exchanges) == ("failed", [])
    assert clue in run["reason"]


def test_an_agent_file_chooses_among_the_jobs_tools(rig):
    files = OWN["files"] | {"agents/a.md": "---\ntools: price, mcp__other__x\n---\nPrompt."}
    rig.run(files=files, tools="tools.py", agents="agents", agent="a", **items("x"))
    assert rig.requests("x")[0].tools == ["price"]


@pytest.mark.parametrize(("safe", "times", "output"), [([], 1, "may or may not"), (["send"], 2, "Sent.")])
def test_after_a_crash_only_a_tool_that_is_safe_to_repeat_runs_again(own_rig, safe, times, output):
    rig = own_rig
    rig.script(lambda request: "Done." if request.turn else call("send", to="a", hold=True))
    job = rig.job(**OWN, safe_to_repeat=safe)
    run_id = rig.cli("run", job, "--solo", "--detach").out.strip()
    until(lambda: sent(job))
    kill(rig.engine.worker)
    job.with_name("release").touch()
    assert rig.watch(run_id)["status"] == "done"
    assert len(sent(job)) == times
    assert output in rig.outputs[0]


def test_a_call_waits_for_approval_through_a_restart_and_a_denied_one_never_runs(own_rig):
    rig = own_rig
    rig.script(team(child=[lambda request: call("send", to=request.task), "Done."]))
    job = rig.job(**OWN, approve=["send"], **items("yes", "no"))
    run_id = rig.cli("run", job, "--detach").out.strip()
    until(lambda: len(rig.status(run_id)["approvals"]) == 2)
    rig.cli("up", "--restart")
    rig.cli("steer", f"{run_id}/no", "A wake is no approval.")
    assert 'send {"to": "yes"}' in rig.cli("status", run_id).out
    assert (rig.cli("approve", run_id).code, sent(job)) == (2, [])
    assert rig.cli("deny", f"{run_id}/no", "Not that one.").code == 0
    assert rig.cli("approve", rig.status(run_id)["approvals"][0]["id"]).code == 0
    assert (rig.watch(run_id)["status"], sent(job)) == ("done", ["yes"])
    assert "denied. Not that one." in rig.requests("no")[1].latest


def test_a_run_that_waits_for_approval_can_be_cancelled(rig):
    rig.script(lambda _: call("send", to="a"))
    job = rig.job(**OWN, approve="send")
    run_id = rig.cli("run", job, "--detach").out.strip()
    until(lambda: rig.status(run_id)["approvals"])
    run = rig.command("cancel", run_id)
    assert (run["status"], run["approvals"], sent(job)) == ("cancelled", [], [])
    until(lambda: rig.describe(run_id).status.name == "CANCELED")


def test_an_mcp_server_on_stdio_keeps_its_session_and_gets_only_the_variables_named(tmp_path):
    server = {"command": sys.executable, "args": ["server.py"], "env": ["SHOP_PASS"]}
    with external(tmp_path, SHOP_PASS="shop-secret-123") as rig:
        words = (call("mcp__shop__remember", word=word) for word in ("one", "two"))
        outputs = rig.use(*words, call("mcp__shop__remember"), files={"server.py": SERVER}, mcp={"shop": server})
    assert outputs[:2] == ["one [secret removed]", "one two [secret removed]"]
    assert outputs[2].startswith("Error: ")
    assert not any(secret in (tmp_path / "processes.log").read_text() for secret in (KEY, "shop-secret-123"))


def test_an_mcp_server_over_http(rig):
    port = free_port()
    with subprocess.Popen([sys.executable, "-c", SERVER, str(port)], env={}, stderr=subprocess.DEVNULL) as process:
        try:
            until(lambda: listens(Process.of(process.pid).find(), port))
            assert rig.use(
                call("mcp__shop__remember", word="one"), mcp={"shop": {"url": f"http://127.0.0.1:{port}/mcp"}}
            ) == ["one"]
        finally:
            process.kill()


def test_write_file_writes_to_the_runs_output_folder_alone(rig):
    paths = ["../escape.md", "/absolute.md", "a/../../escape.md", ".hidden", "notes", "notes/a.md/b"]
    calls = [Call("write_file", {"path": path, "content": "No."}) for path in paths]
    saved, *refused = rig.use(call("write_file", path="notes/a.md", content="한글"), calls, files={"docs/x.md": ""})
    assert saved == "Saved notes/a.md."
    assert all(output.startswith("Error") for output in refused)
    output = Path(rig.last["output"])
    assert [path.relative_to(output).as_posix() for path in output.rglob("*.*")] == ["notes/a.md"]
    assert (output / "notes/a.md").read_text(encoding="utf-8") == "한글"


def test_one_agent_cannot_write_over_anothers_file(rig):
    write = Say(calls=[Call("write_file", {"path": "same.md", "content": "Mine."})])
    rig.script(team(child=[write, "Done."]))
    rig.run(**items("a", "b"))
    assert sorted(output[:20] for output in rig.outputs if "result" not in output) == [
        "Error: Another agent",
        "Saved same.md.",
    ]


def test_approval_binds_a_function_that_has_a_claude_code_tools_name(rig):
    rig.script(lambda _: call("write", text="a"))
    run_id = rig.start(files={"tools.py": "def write(text: str) -> None: ..."}, tools="tools.py", approve=["write"])
    assert until(lambda: rig.status(run_id)["approvals"])[0]["tool"] == "write"
    rig.cli("cancel", run_id)


def test_cancel_stops_a_function_that_is_running(rig):
    rig.script(lambda _: call("send", to="a", hold=True))
    job = rig.job(**OWN)
    run_id = rig.cli("run", job, "--detach").out.strip()
    until(lambda: sent(job))
    [host] = [each for each in rig.engine.worker.find().children() if "retinue.function_host" in each.cmdline()]
    rig.cli("cancel", run_id)
    assert until(lambda: not host.is_running())
