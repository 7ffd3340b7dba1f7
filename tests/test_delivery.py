import json

import pytest

from retinue.standin.script import Refuse
from tests.rig import embedded, team, until
from tests.site import serving_site
from tests.test_reuse import again, folder_job


@pytest.fixture(scope="module")
def hooked(tmp_path_factory):
    with serving_site() as site, embedded(tmp_path_factory.mktemp("hooked")) as rig:
        rig.env |= {"HOOK": site.url("/secret-path"), "THROUGH_APPRISE": f"json://{site.host}/secret-path"}
        yield rig, site


@pytest.fixture
def rig(hooked):
    rig, site = hooked
    rig.received, rig.answer = [], 200

    def receive(handler):
        body = json.loads(handler.rfile.read(int(handler.headers["content-length"])))
        rig.received += [body] * (rig.answer == 200)
        handler.send_response(rig.answer)
        handler.end_headers()

    site.pages = {"/secret-path": receive}
    return rig


def test_a_folder_gets_every_format_of_real_runs_alone(rig):
    job = folder_job(rig, deliver={"folder": "out"})
    again(rig, job, "--rehearse")
    run = again(rig, job)
    assert sorted(path.name for path in (job.parent / "out").iterdir()) == [
        f"{run['id']}.{end}" for end in ("csv", "html", "json", "md")
    ]
    assert (job.parent / f"out/{run['id']}.md").read_text() == run.report


def test_on_change_sends_the_baseline_then_nothing_then_only_the_fact_that_changed(rig):
    job = folder_job(rig, deliver={"url_env": "HOOK", "when": "change"})
    again(rig, job), again(rig, job)
    assert len(rig.received) == 1
    (job.parent / "docs/1.md").write_text("Price is $7 <!channel>")
    run = again(rig, job)
    news = rig.received[1]
    assert "1.md (changed): price: Price is $100 → Price is $7" in news["text"]
    assert not any(text in news["text"] for text in ("0.md", "<!channel>"))
    assert news["report"]["id"] == run["id"]


def test_on_failure_goes_through_apprise_even_for_a_run_that_could_not_open(rig):
    job = folder_job(
        rig,
        deliver=[{"url_env": "THROUGH_APPRISE", "when": "failure"}],
        tools="t.py",
        files={"t.py": "def f() -> None: ..."},
    )
    again(rig, job)
    rig.script(team(child=Refuse(400)))
    again(rig, job, "--fresh")
    job.with_name("t.py").write_text("broken(")
    again(rig, job)
    assert [message["title"].split(",")[0] for message in rig.received] == [f"{job.stem}: failed"] * 2


def test_a_failed_delivery_is_visible_and_retried_and_its_url_is_stored_nowhere(rig):
    rig.answer = 503
    run = again(rig, folder_job(rig, deliver=[{"url_env": "HOOK"}, {"url_env": "UNSET"}]))
    assert (run.code, "The answer." in run.report) == (0, True)
    assert "Delivery to HOOK: retrying (the webhook answered 503)" in run.err
    assert "UNSET is not set" in run.err
    until(lambda: rig.describe(run["id"]).close_time)
    rig.answer = 200
    until(lambda: rig.status(run["id"])["deliveries"][0]["state"] == "sent")
    assert len(rig.received) == 1
    assert not any(b"secret-path" in path.read_bytes() for path in rig.settings.home.rglob("*") if path.is_file())
