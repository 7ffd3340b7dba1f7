import pytest

from retinue.reports.citations import check
from retinue.reports.prose import links, plain_text
from retinue.settings import Settings
from retinue.store import sources
from retinue.store.database import Store
from tests.rig import call, items, team

SOURCE = """The plan costs **$12.50** a month, and sales rose by 12% in \u201cthe \ufb01rst quarter\u201d.
It is a well-
known inter-
national brand \u2014 see [the docs](https://a.example/docs) for more.
월 요금은 만 이천 원입니다. Use print("hi") | less."""
DOCS = {"docs/a.md": SOURCE, "docs/unread.md": SOURCE}
GOOD = '[cheap](a.md "costs $12.50 a month")'


@pytest.fixture(scope="module")
def problem_of(tmp_path_factory):
    store = Store(Settings(home=tmp_path_factory.mktemp("home"), database_url=""))
    with store.writing() as db:
        sources.add(db, "run", dict.fromkeys(["a.md", "my files/b (1).md", "https://a.example/가격"], SOURCE))

    def problem_of(text):
        with store.reading() as db:
            [citation] = check(db, "run", None, [text])
        return citation.problem

    return problem_of


@pytest.mark.parametrize(
    "citation",
    [
        GOOD,
        '[c](./a.md#plans "THE PLAN  COSTS $12.50")',
        '[c](a.md:1 "rose by 12% in "the first quarter"")',
        '[c](a.md "international brand - see the docs")',
        '[c](a.md "It is a well-known")',
        '[c](my files/b (1).md "월 요금은 만 이천 원입니다")',
        '[c](https://A.example/%EA%B0%80%EA%B2%A9/#top "and sales rose")',
        '| a | b |\n|---|---|\n| [c](a.md "print(\\"hi\\") | less") | d |',
    ],
)
def test_a_true_quote_is_verified_as_a_model_would_write_it(problem_of, citation):
    assert problem_of(citation) is None


@pytest.mark.parametrize(
    ("citation", "problem"),
    [
        ('[c](other.md "costs $12.50 a month")', "never read"),
        ('[c](https://a.example/other "costs $12.50 a month")', "never read"),
        ("<https://a.example/other>", "never read"),
        ('[c](a.md "costs $72.50 a month")', "not in the source"),
        ('[c](a.md "The plan costs $12")', "not in the source"),
        ('[c](a.md "The plan costs $12.")', "not in the source"),
        ('[c](a.md "2% in \'the first quarter")', "not in the source"),
        ('[c](a.md "sales fell by 12%")', "not in the source"),
        ('[c](a.md "plan")', "no quote"),
        ("[c](a.md)", "no quote"),
    ],
)
def test_a_planted_bad_citation_is_never_verified(problem_of, citation, problem):
    assert problem in problem_of(citation)


def test_a_child_gets_one_chance_to_mend_and_citations_survive_to_the_answer(rig):
    bad = '[dear](a.md "costs $72.50 a month")'
    stubborn = f'{bad} [seen](unread.md "and sales rose") [web](https://never.example/ "and sales rose")'
    answers = {"mends": [bad, GOOD], "stubborn": [stubborn] * 2}
    rig.script(
        team(f"{GOOD} {bad}", [call("read_file", path="a.md"), lambda request: answers[request.task][request.turn - 1]])
    )
    run = rig.run(files=DOCS, **items(*answers))
    assert "the quote is not in the source" in rig.requests("mends")[2].latest
    assert len(rig.requests("stubborn")) == 3
    assert run["citations"] == {"verified": 1, "unverified": 3}
    assert f"## Answer\n\n{GOOD} dear **(unverified: the quote is not in the source)**" in run.report
    assert not any(target in run.report for target in ("unread.md", "never.example"))


def test_the_check_is_against_what_was_read_and_not_the_file_as_it_is_now(rig):
    job = rig.job(DOCS)

    def cite(request):
        (job.parent / "docs/a.md").write_text("Changed since.")
        return f'{GOOD} [new](a.md "Changed since.")'

    rig.script(lambda request: cite(request) if request.turn else call("read_file", path="a.md"))
    assert rig.command("run", job, "--solo")["citations"] == {"verified": 1, "unverified": 1}


def test_a_search_counts_as_reading_only_the_lines_that_it_showed(rig):
    answer = f'{GOOD} [unseen](a.md "national brand - see")'
    rig.script(lambda request: answer if request.turn else call("search_files", pattern="costs", path="a.md"))
    assert rig.run("--solo", files=DOCS)["citations"] == {"verified": 1, "unverified": 1}


@pytest.mark.parametrize(
    ("source", "quote", "true"),
    [
        ("Growth was -12% this year", "12% this year", False),
        ("Give .5 mg twice daily", "5 mg twice daily", False),
        ("It costs 12 000 euros", "It costs 12", False),
        ("It costs CHF 12'500", "It costs CHF 12", False),
        ("It costs $12M", "It costs $12", False),
        ("We sold 10\u00b2 units", "We sold 102 units", False),
        ("The size is 2**8", "The size is 2*8", False),
        ("It is illegal in France", "legal in France", False),
        ("Price is **12** dollars", "Price is 12 dollars", True),
        ("On the 1^st^ of May, 40 m^2^", "On the 1st of May, 40 m\u00b2", True),
        ("| Starter | $12 |", "Starter $12", True),
        ("Acme Corporation,12,2020", "Acme Corporation,12", True),
        ("Founded in 2020 500 miles away", "Founded in 2020", True),
        ('Call get("user") and wait', 'Call get("user") and wait', True),
        ('Call get("user") and wait', 'Call get("user") and pray', False),
    ],
)
def test_numbers_and_words_must_be_quoted_whole(tmp_path, source, quote, true):
    with Store(Settings(home=tmp_path, database_url="")).writing() as db:
        sources.add(db, "run", {"a.md": source})
        assert [each.problem is None for each in check(db, "run", None, [f'[c](a.md "{quote}")'])] == [true]


def test_code_and_ordinary_links_are_not_taken_for_loose_citations():
    text = '[docs](a.md), which says (he said "no way")\n\n`f[k](a b "c")`\n\n```\nf[k](a b "c")\n```'
    assert (list(links(text)), plain_text(text).count('f[k](a b "c")')) == ([("a.md", "")], 2)


def test_a_mended_answer_takes_the_place_of_a_longer_wrong_one(rig):
    wrong = '[It is $99](a.md "costs $99 a month"). ' + "More about that. " * 9
    rig.script(team(child=[call("read_file", path="a.md"), wrong, GOOD]))
    assert "$99" not in rig.run(files=DOCS, **items("a")).report
