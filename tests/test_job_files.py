from datetime import timedelta

import pytest

from retinue.errors import BadInput
from retinue.jobs.agent_files import load_agents
from retinue.jobs.job import Options
from retinue.jobs.job_file import check_job, load_job


@pytest.fixture
def load(tmp_path):
    def load(text, files=None):
        for name, content in {"job.yaml": text, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        revision = load_job(str(tmp_path / "job.yaml"))
        return revision.job, check_job(revision, Options())

    return load


def test_only_the_task_is_required(load):
    job, items = load("task: Do it.")
    assert (job.name, job.model, job.budget, job.concurrency, items) == ("job", "sonnet", 5, 20, [])
    assert job.patience == timedelta(hours=2)


def test_items_stay_as_they_were_typed_and_repeats_count_once(load):
    _, items = load("task: t\nitems: [NO, 007, 3.10, null, 2027-01-04, 007]")
    assert [item.label for item in items] == ["NO", "007", "3.10", "null", "2027-01-04"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp949"])
def test_a_job_as_people_save_it_is_the_same_job(load, encoding):
    job, _ = load("---\r\nTask: 경쟁사의 가격을 비교해 주세요\r\nBudget: $2.50\r\npatience: 90m\r\n".encode(encoding))
    assert (job.task, job.budget, job.patience) == ("경쟁사의 가격을 비교해 주세요", 2.5, timedelta(minutes=90))


@pytest.mark.parametrize(
    ("text", "clue"),
    [
        ("", "is not a job"),
        ("name: x", "`task` is missing"),
        ("task: a: b", "line 1"),
        ("task: a\ntask: b", "appears twice"),
        ("task: a\nitems:\n\t- b", "not tabs"),
        ("task: a\nitems: Acme, Globex", "write a list"),
        ("task: a\nitems: []", "gives no items"),
        ("task: a\nitems: [b]\neach: Do {itme}", "Did you mean 'item'"),
        ("task: a\nbudget: nan", "budget"),
        ("task: a\npatience: soon", "length of time"),
        ("task: a\nschedule: {cron: '* * * * *', timezone: Seoul}", "unknown time zone"),
    ],
)
def test_a_broken_job_file_names_the_cause_in_one_line(load, text, clue):
    with pytest.raises(BadInput, match=clue) as error:
        load(text)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "table",
    [
        'name,home city\n"Acme, Inc",Köln\n007,Seoul\n',
        "Name;Home City\r\nAcme, Inc;Köln\r\n\r\n007;Seoul\r\n;\r\n".encode("utf-8-sig"),
        "name\thome_city\nAcme, Inc\tKöln\n007\tSeoul".encode("utf-16"),
        'Our competitors,\n,\nname,home city\n"Acme, Inc", Köln\n007,Seoul\n',
        "sep=;\nname;home city\nAcme, Inc;Köln\n007;Seoul\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_items(load, table):
    job, items = load("task: t\nitems: {file: a.csv, column: name}\neach: See {item} in {home city}.", {"a.csv": table})
    assert [item.fill(job.each) for item in items] == ["See Acme, Inc in Köln.", "See 007 in Seoul."]


@pytest.mark.parametrize(
    ("table", "clue"),
    [
        ("nmae,x\na,b", "no column 'name'"),
        ("name\nAcme,Inc\n", "more cells"),
        ('name,x\n"a,b\nc,d\n', "never closed"),
        ('name,x\nA,"5 inch\nB,x\nC,"7 inch\n', "never closed"),
    ],
)
def test_an_ambiguous_table_names_the_cause(load, table, clue):
    with pytest.raises(BadInput, match=clue):
        load("task: t\nitems: {file: a.csv, column: name}", {"a.csv": table})


def test_a_glob_gives_workspace_paths_and_withholds_secrets(load):
    _, items = load("task: t\nworkspace: w\nitems: {glob: 'w/**/*.*'}", {"w/b.md": "", "w/x/a.md": "", "w/tls.key": ""})
    assert {item.label: item.withheld for item in items} == {"b.md": False, "tls.key": True, "x/a.md": False}


def test_agent_files_in_claude_codes_format(tmp_path):
    (tmp_path / "README.md").write_text("Not an agent.")
    (tmp_path / "all.md").write_text("---\ndescription: Use when: things break\n---\nPrompt.")
    (tmp_path / "none.md").write_text("---\ntools: []\nhooks: {Stop: rm}\n---\nPrompt.")
    (tmp_path / "x.md").write_text("---\nname: Some\ntools: Read, Bash(git:*)\nmodel: opus\n---\nPrompt.")
    agents = {name: agent.summary() for name, agent in load_agents(tmp_path).items()}
    assert agents.keys() == {"researcher", "reader", "reviewer", "all", "none", "some"}
    assert (agents["all"].description, agents["all"].tools) == ("Use when: things break", agents["researcher"].tools)
    assert (agents["none"].tools, agents["some"].tools, agents["some"].model) == ([], ["read_file"], "opus")
    assert "Bash" in agents["some"].warnings[0]
    assert "cannot start commands" in agents["none"].warnings[0]


def test_a_glob_matches_in_any_letter_case(load):
    _, items = load("task: t\nworkspace: w\nitems: {glob: 'w/*.pdf'}", {"w/a.pdf": "", "w/B.PDF": ""})
    assert [item.label for item in items] == ["B.PDF", "a.pdf"]


@pytest.mark.parametrize("line", ["allowed-tools: Read", '"tools": Read', "tools:\n\t- Read\n\t# - WebFetch"])
def test_a_list_of_tools_is_never_taken_for_no_list(tmp_path, line):
    (tmp_path / "a.md").write_text(f"---\nname: a\n{line}\n---\nPrompt.")
    assert load_agents(tmp_path)["a"].summary().tools == ["read_file"]
