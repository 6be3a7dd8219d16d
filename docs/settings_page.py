"""Writes the tables of docs/settings.md from the settings' own definition: `make settings-page`."""

from pathlib import Path

from nightcast.data_contracts.settings.config import NIGHTLY, READING, RUNNING, TRAINING, Config
from nightcast.data_contracts.settings.fields import default_of

PAGE = Path(__file__).with_name("settings.md")
MARK = "<!-- `make settings-page` writes all that follows, from data_contracts/settings. -->"
GROUPS = {
    "What to forecast, and how": TRAINING,
    "Where a job runs": RUNNING,
    "Reading data": ("data", *READING),
    "Nights": NIGHTLY,
}


def page() -> str:
    lines = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK]
    for title, names in GROUPS.items():
        lines += ["", f"## {title}", "", "| Setting | Meaning | Default |", "|---|---|---|"]
        for name in names:
            field = Config.model_fields[name]
            default = default_of(field)
            shown = f"`{default}`" if isinstance(field.default, str | bool) else default
            lines.append(f"| `{name}` | {field.description} | {shown} |")
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
