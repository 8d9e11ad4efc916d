"""A wheel, an sdist and a git URL each carry all that the main job needs."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    clone = shutil.copytree(
        ROOT,
        folder / "clone",
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "runs", "dist", "__pycache__"),
    )
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *step)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, clone)
    return {
        "wheel": next(folder.glob("*.whl")),
        "sdist": next(folder.glob("*.tar.gz")),
        "git": f"git+{clone.as_uri()}",
    }


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_installed_copy_tunes(sources, tmp_path, kind):
    site = tmp_path / "site"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
    ]
    run(*pip, "--target", site, sources[kind])
    environment = os.environ | {"PYTHONPATH": str(site)}
    home = run(
        sys.executable, "-c", "import pgrobot.files as f; print(f.DATA.resolve())", env=environment
    )
    assert home.startswith(str(site))
    for name in ("sim", "configs", "hardware"):
        shipped, ours = (
            {p.relative_to(top / name) for p in (top / name).rglob("*")}
            for top in (site / "pgrobot" / "data", ROOT)
        )
        assert shipped == ours
    templates = [p for p in (ROOT / "pgrobot" / "analysis").rglob("*.*") if ".py" not in p.name]
    assert templates and all((site / p.relative_to(ROOT)).is_file() for p in templates)
    printed = run(
        site / "bin" / "pgrobot", "tune", "servodog", "--trials", "60", "--json", env=environment
    )
    assert json.loads(printed)["best_speed_m_s"] > 0.15
