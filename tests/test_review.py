import subprocess

import pytest

from retinue.standin.script import Call
from tests.rig import ROOT


@pytest.fixture
def repository(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@invalid", "-c", "commit.gpgSign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    def commit(message, files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        git("add", "--force", ".")
        git("commit", "-m", message)

    (tmp_path / "app").mkdir()
    git("init", "--initial-branch=main")
    commit("Begin", {"app/total.py": "def total(prices):\n    return sum(prices)\n", ".gitattributes": "* diff=own\n"})
    git("switch", "-c", "feature")
    changed = "def total(prices):\n    prices = prices[1:]\n    return sum(prices)\n"
    commit("Skip the first price", {"app/total.py": changed, "app/.env": "hidden value", "other.txt": "hidden value"})
    git("config", "diff.own.textconv", "touch ran; cat")
    git("config", "diff.external", "touch ran")
    return tmp_path


def test_the_review_example_runs_and_each_brief_holds_the_branch_and_its_changes(rig, repository):
    job = ROOT / "examples/review/job.yaml"
    rehearsal = rig.command("run", job, "--workspace", repository, "--rehearse")
    assert (rehearsal["status"], len(rehearsal["agents"]), rehearsal["citations"]["unverified"]) == ("done", 3, 0)
    assert rehearsal["citations"]["verified"]
    rig.command("run", job, "--workspace", repository)
    brief = rig.requests()[0].section("repository")
    assert all(text in brief for text in (repository.name, "on feature", "base branch is main", "M app/total.py"))
    assert "app/.env (withheld" in brief


def test_the_git_tools_show_the_workspace_alone_without_secrets_and_run_nothing(rig, repository):
    good = [
        Call("git_diff"),
        Call("git_log"),
        Call("git_show"),
        Call("git_show", {"revision": "main", "path": "total.py"}),
    ]
    good.append(Call("git_show", {"revision": "main"}))
    bad = [Call("git_show", {"path": path}) for path in (".env", "../other.txt")]
    bad += [Call("git_show", {"revision": revision}) for revision in ("HEAD:app/.env", "--output=ran", "nothing")]
    bad.append(Call("git_diff", {"base": "--output=ran"}))
    bad.append(Call("git_show", {"revision": "HEAD^{tree}\0", "path": "total.py"}))
    diff, log, shown, old, first, *refused = rig.use(good + bad, workspace=str(repository / "app"), base_branch="main")
    assert "+    prices = prices[1:]" in diff
    assert "Skip the first price" in log
    assert diff in shown
    assert "withheld as ignored or secret: .env" in diff
    assert old == "def total(prices):\n    return sum(prices)\n"
    assert "+def total" in first
    assert all(output.startswith("Error") for output in refused)
    assert not any("hidden value" in output for output in rig.outputs)
    assert list(repository.rglob("ran")) == []


@pytest.mark.parametrize(
    ("base", "clue"), [("trunk", "no branch or commit 'trunk'"), ("feature", "no committed changes")]
)
def test_a_review_with_nothing_to_compare_says_so(rig, repository, base, clue):
    run = rig.run(workspace=str(repository), base_branch=base)
    assert (run["status"], rig.exchanges) == ("failed", [])
    assert clue in run["reason"]
