import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.rig import ROOT


def sh(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_the_example(own_rig, tmp_path, source):
    """The dependencies are borrowed from this environment, so nothing is downloaded."""
    copy, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    pip = [sys.executable, "-m", "pip"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "wheel":
        sh(*pip, "wheel", *offline, "--wheel-dir", tmp_path, copy)
        [package] = tmp_path.glob("*.whl")
        assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(package).namelist()} == {"retinue"}
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m", "all"],
        ):
            sh("git", *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    sh(*pip, "install", *offline, "--target", site, package)
    example = shutil.copytree(copy / "examples/competitors", tmp_path / "example")
    shutil.rmtree(copy)

    env = own_rig.environment(PYTHONPATH=f"{site}{os.pathsep}{sysconfig.get_path('purelib')}", ANTHROPIC_API_KEY=None)
    run = json.loads(sh(site / "bin/retinue", "run", "job.yaml", "--rehearse", "--json", cwd=example, env=env))
    assert (run["status"], len(run["agents"])) == ("done", 5)
    assert own_rig.engine.worker.find().cmdline()[-1] == str(site / "retinue/_worker/worker.py")
