"""A run's report: one HTML file with no scripts and nothing to fetch."""

from pathlib import Path

from nightcast.tasks.cache import cached, file_digest
from nightcast.tasks.report.page import Findings, render


def report(data: Path, checked: Path, ensemble: Path, forecast: Path) -> Path:
    """A folder with report.html and summary.md."""

    def write(folder: Path) -> None:
        findings = Findings.gather(data, checked, ensemble, forecast)
        (folder / "report.html").write_text(render("report.html", **findings.context()), encoding="utf-8")
        (folder / "summary.md").write_text(findings.summary(), encoding="utf-8")

    templates = file_digest(sorted(Path(__file__).parent.glob("*.html")))
    return cached("report", [checked.name, ensemble.name, forecast.name, templates], write)
