"""Reading as a whole."""

import subprocess
import sys


def test_the_readers_import_nothing_heavy():
    code = (
        "import sys, nightcast.tasks.ingest.stage, nightcast.tasks.validate.stages\n"
        "print(*{'torch', 'pandas', 'great_expectations'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
