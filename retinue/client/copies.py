"""A finished run's files. The store holds them, and these copies are made on whichever machine asks."""

import os
from pathlib import Path

from retinue.reports.markdown import render_markdown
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
    name = run.id if run.id == slug(run.id, 100) else f"{slug(run.id, 60)}-{blobs.digest_of(run.id)[:6]}"
    path = settings.folder("reports") / f"{name}.md"
    output = path.with_suffix("")
    if not path.exists():
        report = Report.model_validate_json(blobs.get(db, run.report))
        for file, digest in report.files.items():
            _write(output / file, blobs.get(db, digest))
        _write(path, render_markdown(report))
    return str(path), str(output) if output.exists() else None


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}")
    draft.write_text(text, encoding="utf-8", errors="replace")
    draft.replace(path)
