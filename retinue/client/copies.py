"""A finished run's files. The store holds them, and these copies are made on whichever machine asks."""

import secrets
from pathlib import Path

from retinue.reports.formats import render
from retinue.reports.report import Report
from retinue.settings import Settings
from retinue.store import blobs
from retinue.store.database import Db
from retinue.store.runs import Run
from retinue.text import slug


def ensure(db: Db, settings: Settings, run: Run) -> tuple[str | None, str | None]:
    """The paths of the Markdown report and of the output folder, where the run has them."""
    if run.report is None:
        return None, None
    path = settings.folder("reports") / f"{_file_name(run.id)}.md"
    output = path.with_suffix("")
    if not path.exists():
        report = Report.load(db, run)
        _write_copies(
            path.parent, report, {file: blobs.get(db, digest) for file, digest in report.files.items()}, ["md"]
        )
    return str(path), str(output) if output.exists() else None


def write_all_formats(folder: Path, report: Report, files: dict[str, str]) -> None:
    _write_copies(folder, report, files, ["html", "json", *["csv"] * bool(report.field_names), "md"])


def _write_copies(folder: Path, report: Report, files: dict[str, str], formats: list[str]) -> None:
    """The Markdown comes last, so that where it is, the rest is too."""
    name = _file_name(report.id)
    for file, text in files.items():
        _write(folder / name / file, text)
    for format in formats:
        _write(folder / f"{name}.{format}", render(report, format))


def _file_name(run_id: str) -> str:
    return run_id if run_id == slug(run_id, 100) else f"{slug(run_id, 60)}-{blobs.digest_of(run_id)[:6]}"


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(4)}")
    draft.write_text(text, encoding="utf-8", errors="replace", newline="")
    draft.replace(path)
