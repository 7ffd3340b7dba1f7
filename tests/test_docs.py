import re
import shlex
import shutil
import subprocess
import sys

import pytest

from docs.make_reference import PAGE, reference
from retinue.jobs.agent_files import load_agents
from retinue.jobs.job import Job
from retinue.jobs.yaml_text import parse_yaml
from retinue.standin.rehearsal import rehearse
from tests.rig import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words[1:] for words in lines if words and words[0] in ("retinue", ".venv/bin/retinue")]


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_jobs_commands_and_links_in_a_page_are_valid(page, rig):
    for block in blocks(page, "yaml"):
        assert Job.model_validate({"name": "n", "task": "t"} | parse_yaml(block))
    for words in commands(page):
        assert rig.cli(*words, "--help").code == 0, words
    for path, anchor in re.findall(r"\]\((?!http)([^)\s#]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        assert (target := page.parent / (path or page.name)).exists(), path
        assert not anchor or re.search(f"^#+ {anchor.replace('-', '.')}$", target.read_text(), re.I | re.M), anchor


def test_the_tutorial_works_from_start_to_end(own_rig, tmp_path, monkeypatch):
    page = ROOT / "docs/tutorial.md"
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "mine.yaml").write_text(blocks(page, "yaml")[0])
    monkeypatch.chdir(tmp_path)
    own_rig.script(rehearse)
    printed = [(words, own_rig.cli(*words)) for words in commands(page)]
    assert [(words, result.err) for words, result in printed if result.code != (3 if "--limit" in words else 0)] == []
    assert "0 model calls" in [result for words, result in printed if words[0] == "run"][-1].err


def test_the_python_example_runs(rig):
    [code] = blocks(ROOT / "docs/commands.md", "python")
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=rig.env, text=True).startswith("done [{")


def test_the_example_agent_and_tool_load(rig, tmp_path):
    page = ROOT / "docs/agents.md"
    (tmp_path / "a.md").write_text(blocks(page, "markdown")[0])
    assert load_agents(tmp_path)["auditor"].summary().tools == ["read_file", "search_files"]
    rig.run(files={"tools.py": blocks(page, "python")[0]}, tools="tools.py")
    assert "price" in rig.requests()[0].tools
