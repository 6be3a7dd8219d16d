"""Runs the commands and the Python blocks of the README and the manual, in order, as a reader would."""

import os
import re
import runpy
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import ROOT
from guides import blocks, shape

from nightcast.data_contracts.settings.config import Config

# Installing again would change the environment under test, and `make test` has run before this does.
SHELL = f"""
set -e
pip() {{ (cd '{ROOT}' && command pip "$@" --dry-run --quiet); }}
make() {{ [ "$1" = test ] || command make --old-file=.venv/installed "$@"; }}
"""


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/manual.md"])
def test_a_page_works_as_written(page, tmp_path):
    for name in ("Makefile", ".venv"):
        (tmp_path / name).symlink_to(ROOT / name)
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("PREFECT_", "OMP_"))}
    environment |= {"NIGHTCAST_HOME": str(tmp_path / "home"), "PREFECT_HOME": str(tmp_path / "home" / "prefect")}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    options, printed = {"cwd": tmp_path, "env": environment, "text": True, "stdout": subprocess.PIPE}, ""
    with ExitStack() as stack:
        for language, code in blocks(page):
            if language == "text":
                seen = shape(printed.replace(f"{tmp_path}/", ""))
                assert [line for line in code.splitlines() if shape(line) not in seen] == [], printed
            elif code.startswith("nightcast up"):
                up = stack.enter_context(subprocess.Popen(["bash", "-c", f"exec {code}"], **options))
                stack.callback(up.send_signal, signal.SIGINT)
                printed = ""
                while "Ready" not in printed:
                    printed += next(up.stdout)
            else:
                command = {"sh": ["bash", "-c", SHELL + code], "python": [sys.executable, "-c", code]}[language]
                printed = subprocess.run(command, check=True, **options).stdout


def test_the_settings_page_is_current_and_describes_every_setting():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert page == runpy.run_path(str(ROOT / "docs/settings_page.py"))["page"](), "Run `make settings-page`."
    assert [name for name in Config.model_fields if f"| `{name}` |" not in page] == ["inferred"]


def test_every_link_between_the_pages_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], anchor
