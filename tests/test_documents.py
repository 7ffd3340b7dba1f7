import io
import zipfile

import openpyxl
import pytest
from fpdf import FPDF

from retinue.errors import BadInput
from retinue.files import documents
from retinue.files.documents import document_from, text_of
from retinue.jobs.job import Options
from retinue.jobs.job_file import check_job, load_job
from tests.rig import ROOT, call

EXAMPLE = ROOT / "examples/documents"


def zipped(name, content):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return data.getvalue()


def scan():
    pdf = FPDF()
    pdf.add_page()
    pdf.rect(10, 10, 50, 50)
    return bytes(pdf.output())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hosting.pdf", "The fee is $1,200 a month"),
        ("cleaning.docx", "| Weekly cleaning | $340 a month |"),
        ("licences.xlsx", "Design tool | 12 | 540 | 2027-09-01 | 14 days"),
        ("insurance.html", "The fee is **$95** a month."),
    ],
)
def test_each_format_is_read_whatever_the_file_is_called(name, text, tmp_path):
    renamed = tmp_path / ("UPPER.HTM" if name.endswith("html") else "no-ending")
    renamed.write_bytes((EXAMPLE / "contracts" / name).read_bytes())
    assert text in text_of(renamed, name)


@pytest.mark.parametrize(
    ("data", "clue"),
    [
        (scan(), "probably a scan"),
        (b"%PDF-1.4\nbroken", "damaged"),
        (zipped("word/document.xml", "<unclosed"), "damaged"),
        (zipped("notes.txt", "text"), "is an archive"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "old Office format"),
    ],
    ids=["scan", "pdf", "docx", "zip", "doc"],
)
def test_a_document_with_no_text_to_give_says_why(data, clue):
    with pytest.raises(BadInput, match=clue):
        document_from(data, "the file", html=False)


def test_a_document_that_takes_too_long_is_given_up_and_the_next_is_read(monkeypatch):
    with monkeypatch.context() as hurried:
        hurried.setattr(documents, "_SECONDS", 0.01)
        with pytest.raises(BadInput, match="could not be turned into text"):
            document_from(b"<p>text" * 1_000_000, "slow.html", html=True)
    assert document_from(b"<p>text", "next.html", html=True).text == "text"


def test_a_search_looks_inside_documents(rig):
    [found] = rig.use(call("search_files", pattern=r"\d+ days|3개월"), workspace=str(EXAMPLE / "contracts"))
    assert {line.split(":")[0] for line in found.splitlines()} == {
        "hosting.pdf",
        "cleaning.docx",
        "licences.xlsx",
        "임대차.txt",
    }


def test_the_example_of_mixed_documents_runs(rig):
    run = rig.command("run", EXAMPLE / "job.yaml", "--rehearse")
    assert (run["status"], run["citations"]) == ("done", {"verified": 5, "unverified": 0})


def test_items_come_from_a_workbook_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("List")
    for row in (["Our products"], [], ["Code", "Share"], ["NO", "n/a"], [7, 0.155], [3.1, 12.0]):
        sheet.append(row)
    sheet["A5"].number_format, sheet["B5"].number_format, sheet["A6"].number_format = "000", "0%", "0.00"
    book.save(tmp_path / "list.xlsx")
    (tmp_path / "job.yaml").write_text("task: '{item} {share}'\nitems: {file: list.xlsx, column: code}")
    items = check_job(load_job(str(tmp_path / "job.yaml")), Options())
    assert [item.fill("{item} {share}") for item in items] == ["NO n/a", "007 15.5%", "3.10 12"]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "list.xlsx")
    with pytest.raises(BadInput, match="several sheets"):
        check_job(load_job(str(tmp_path / "job.yaml")), Options())


@pytest.mark.parametrize(
    "html",
    [
        '<div role="main"><aside>KEPT</aside>{text}</div>',
        '<div class="pricing-banner">KEPT</div>{text}',
        "<header><h1>KEPT</h1></header>{text}",
        "<main>Loading</main>{text}KEPT",
        "<html><body>{text}</body></html>KEPT",
        '{text}<table><tr><td>SSO<td><img alt="KEPT"></table>',
    ],
)
def test_a_pages_content_is_not_taken_for_clutter(html):
    page = html.format(text="<p>Some text of the page.</p>" * 20).encode()
    assert "KEPT" in document_from(page, "page", html=True, url="http://a.example/").text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [("euc-kr", "cp949", "똠방각하"), ("iso-8859-1", "cp1252", "“€12”"), ("utf8mb4", "ascii", "plain")],
)
def test_a_declared_charset_means_what_it_does_in_a_browser(label, codec, text):
    assert document_from(text.encode(codec), "page", html=False, charset=label).text == text


def test_a_workbook_keeps_currencies_and_formulas_that_were_never_calculated():
    book = openpyxl.Workbook()
    book.active.append([12.5, "two\nlines", "=A1*2"])
    book.active["A1"].number_format = '"$"#,##0.00;[Red]-0'
    book.save(data := io.BytesIO())
    assert document_from(data.getvalue(), "book", html=False).text.endswith("$12.50 | two lines | =A1*2")
