import csv
import io
import json

import lxml.html
import pytest
from markdown_it import MarkdownIt

from tests.rig import call, items, team

HOSTILE = """# Coverage
<script>alert(1)</script> <img src="https://remote.example/a.png"> ![x](https://remote.example/b.png)
[run](javascript:alert(1) "some long quote") [ok](a.md "Text that was read") \x1b[31m

<!-- hides the rest

```unclosed"""
LABELS = ["<b>bold</b> | x", "=cmd()", "한국"]
VALUES = {"note": "=HYPERLINK(1)", "change": -5}


@pytest.fixture(scope="module")
def hostile(shared_engine):
    answer = HOSTILE.removesuffix("```unclosed") + f"```json\n{json.dumps(VALUES)}\n```"
    shared_engine.script(team(HOSTILE, [call("read_file", path="a.md"), answer]))
    fields = {"note": "<i>n</i>", "change": {"type": "number"}}
    run = shared_engine.run(
        files={"docs/a.md": "Text that was read."}, name="<u>job</u>", fields=fields, **items(*LABELS)
    )
    return lambda *flags: shared_engine.cli("report", run["id"], *flags)


def assert_inert(page):
    assert page.xpath("//script | //img | //iframe | //link | //b | //u | //comment() | //*[@src]") == []
    assert [heading.text for heading in page.xpath("//h2")].count("Coverage") <= 1
    assert page.xpath("//h2")[-1].text == "Cost"
    assert all(text in page.text_content() for text in ("<script>alert(1)</script>", LABELS[0], "<u>job</u>"))


def test_the_html_page_holds_the_whole_report_and_text_stays_text(hostile):
    text = hostile("--format", "html").out
    assert_inert(page := lxml.html.fromstring(text))
    assert set(page.xpath("//a/@href")) == {"#source-1"}
    assert page.xpath("//*[@id='source-1']/blockquote/text()") == ["Text that was read"]
    assert len(page.xpath("//td[contains(@class, 'track')]/div")) == 4
    assert "default-src 'none'" in text


def test_the_markdown_loads_nothing_even_in_a_viewer_that_allows_html(hostile):
    text = hostile().out
    assert_inert(page := lxml.html.fromstring(MarkdownIt("commonmark").enable("table").render(text)))
    assert set(page.xpath("//a/@href")) == {"a.md"}
    assert "\x1b" not in text


def test_the_csv_has_a_row_for_each_item_and_no_formulas(hostile, tmp_path):
    hostile("--output", tmp_path / "table.csv")
    rows = list(csv.reader(io.StringIO((tmp_path / "table.csv").read_text(encoding="utf-8-sig"))))
    assert rows[0] == ["item", "status", "note", "change"]
    assert rows[1:] == [[label, "done", "'=HYPERLINK(1)", "-5"] for label in (LABELS[0], "'=cmd()", "한국")]


def test_the_json_holds_the_text_as_it_was(hostile):
    report = hostile("--json").json
    assert (report["answer"], report["agents"][1]["fields"]) == (HOSTILE, VALUES)
    assert hostile("--output", "report.docx").code == 2


def test_degenerate_text_still_gives_a_report(rig):
    answer = "*" * 1000 + "a" + "*" * 1000 + ' [ok](a.md "Text that was read")'
    rig.script(lambda request: answer if request.turn else call("read_file", path="a.md"))
    run = rig.run("--solo", files={"docs/a.md": "Text that was read &#" + "1" * 5000})
    assert (run["status"], run["citations"]["verified"]) == ("done", 1)
    assert "Text that was read" in rig.cli("report", run["id"], "--format", "html").out
