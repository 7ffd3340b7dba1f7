"""The `temporal` program: the one on PATH, or else a pinned build from conda-forge."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

from retinue.errors import RetinueError
from retinue.settings import Settings
from retinue.text import one_line

_PACKAGE = "temporalio-cli 1.7.*"


def temporal_binary(settings: Settings, say: Callable[[str], object]) -> Path:
    if on_path := shutil.which("temporal"):
        return Path(on_path).absolute()
    prefix = settings.folder("engine") / "temporal"
    if not (prefix / "complete").exists():
        say(f"Fetching the Temporal server ({_PACKAGE}) from conda-forge. This happens once.")
        try:
            asyncio.run(_install(prefix))
        except Exception as error:  # rattler's errors share no base class.
            raise RetinueError(
                f"Cannot fetch the Temporal server: {one_line(str(error))}. "
                "Put the `temporal` command on PATH, or set TEMPORAL_ADDRESS."
            ) from None
        (prefix / "complete").touch()
    return prefix / "bin" / "temporal"


async def _install(prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [_PACKAGE], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=False)
