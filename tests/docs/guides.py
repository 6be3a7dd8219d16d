"""Follows a guide in the working folder."""

import re
import shlex
from pathlib import Path

from conftest import ROOT

from nightcast.cli import main


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def shape(line):
    """A line without its figures and its spacing, which differ between machines."""
    return "".join(re.sub(r"[-+\d.,%─═▁-█]+", "", line).split())


def follow(page, capsys):
    """Return what its Python made. Each text that it shows must be what was last printed, or written as CSV."""
    made = {}
    for language, code in blocks(page):
        if language == "yaml":
            Path(code.splitlines()[0].removeprefix("# ")).write_text(code)
        elif language == "sh":
            assert not any(main(shlex.split(line, comments=True)[1:]) for line in code.splitlines()), code
        elif language == "python":
            exec(code, made)
        else:
            seen = capsys.readouterr().out + "".join(path.read_text() for path in Path().glob("*.csv"))
            assert [line for line in code.splitlines() if shape(line) not in shape(seen)] == [], seen[:3000]
    return made
