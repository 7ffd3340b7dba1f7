import os
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from activities.tools.catalogue import TOOLS
from activities.tools.tool import Desk, page_of
from retinue.errors import BadInput

SECRETS = [
    ".env",
    ".env.local",
    "prod.env",
    "id_rsa",
    "tls/server.key",
    ".aws/credentials",
    ".git/config",
    "Secrets.YAML",
]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "workspace"


@pytest.fixture
def use(root):
    def use(tool, files=None, **arguments):
        for name, content in (files or {}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        scope = SimpleNamespace(job=SimpleNamespace(workspace=root), page_size=2000)
        return TOOLS[tool](**arguments).run(Desk(scope, root / "home", None, None, None))

    root.mkdir()
    (root.parent / "outside.txt").write_text("needle outside")
    return use


@pytest.mark.parametrize("path", ["../outside.txt", "a/../../outside.txt", "link.txt", "linked/outside.txt"])
def test_nothing_outside_the_workspace_is_read(use, root, path):
    (root / "link.txt").symlink_to(root.parent / "outside.txt")
    (root / "linked").symlink_to(root.parent)
    for spelling in (path, str(root / path)):
        with pytest.raises(BadInput, match="outside the workspace"):
            use("read_file", path=spelling)
    assert (use("list_files"), use("search_files", pattern="needle")) == ("No files.", "No matches.")


@pytest.mark.parametrize("name", [*SECRETS, "build/out.txt", "sub/debug.log", "home/store.db"])
def test_secrets_and_ignored_files_are_hidden_from_every_tool_and_through_links(use, root, name):
    files = {name: "needle", ".gitignore": "build/\n!.env\n", "sub/.gitignore": "*.log\n"}
    assert use("list_files", files).splitlines() == [".gitignore", "sub/.gitignore"]
    (root / "innocent.txt").symlink_to(root / name)
    assert use("search_files", pattern="needle") == "No matches."
    for path in (name, "innocent.txt"):
        with pytest.raises(BadInput, match="ignored or may hold secrets"):
            use("read_file", path=path)


def test_a_key_in_a_file_with_an_innocent_name_is_blanked(use):
    marker = "PRIVATE " + "KEY-----"
    text = use(
        "read_file", {"notes.md": f"before\n-----BEGIN {marker}\nQUJDREVG\n-----END {marker}\nafter"}, path="notes.md"
    )
    assert "QUJDREVG" not in text
    assert text.splitlines()[4] == "after"


@pytest.mark.parametrize(
    ("path", "clue"),
    [("folder", "is a folder"), ("image.png", "binary"), ("pipe", "not a file"), ("a\0b", "not a usable")],
)
def test_what_cannot_be_read_gives_an_error_that_says_why(use, root, path, clue):
    os.mkfifo(root / "pipe")
    with pytest.raises(BadInput, match=clue):
        use("read_file", {"folder/a.txt": "a", "image.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256))}, path=path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
def test_text_is_read_in_the_encoding_that_it_was_saved_in(use, encoding):
    text = "계약은 2027년 3월에 만료됩니다.\n월 요금은 만 이천 원입니다."
    assert use("read_file", {"a.txt": text.replace("\n", "\r\n").encode(encoding)}, path="a.txt") == text
    assert use("search_files", pattern="^계약.*다[.]$") == f"a.txt:1: {text.splitlines()[0]}"


def test_a_search_does_not_wait_on_a_pipe(use, root):
    os.mkfifo(root / "pipe")
    assert use("search_files", pattern="a", path="pipe") == "No matches."


@given(st.text(min_size=1), st.integers(8, 50))
def test_pages_add_up_to_the_whole_text(text, size):
    offset, pages = 0, []
    while more := re.fullmatch(
        r"(.*)\n\[Characters .* offset=(\d+)\.\]", page := page_of(text, offset, size), re.DOTALL
    ):
        pages.append(more[1])
        offset = int(more[2])
    assert "".join([*pages, page]) == text


def test_a_search_gives_lines_that_read_file_can_start_at(use):
    files = {
        "a.py": "one\nTwo needles\nthree\n",
        "docs/b.md": "a NEEDLE",
        "long.txt": "x" * 9000 + "needle" + "y" * 9000,
    }
    found = use("search_files", files, pattern="needles?").splitlines()
    assert (found[0], found[2]) == ("a.py:2: Two needles", "docs/b.md:1: a NEEDLE")
    assert "xneedley" in found[1]
    assert len(found[1]) < 500
    assert use("search_files", pattern="needle", glob="*.{md,rst}") == found[2]
    assert use("read_file", path="a.py", line=2) == "Two needles\nthree\n"


def test_a_long_listing_comes_in_pages(use):
    first = use("list_files", {f"{number:04}.txt": "" for number in range(200)}).splitlines()
    assert f"offset={len(first) - 1}" in first[-1]
    assert use("list_files", offset=len(first) - 1).startswith(f"{len(first) - 1:04}.txt")


def test_patterns_cannot_backtrack_and_bad_ones_are_explained(use):
    assert use("search_files", {"a.txt": "a" * 5000 + "!"}, pattern="(a+)+$") == "No matches."
    with pytest.raises(BadInput, match="not valid RE2"):
        use("search_files", pattern="(")
