"""Runs every benchmark that needs no input: `python -m benchmarks`."""

import subprocess
import sys

for name in ("against_peers", "arms", "wide", "reliability"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
