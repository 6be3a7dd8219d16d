"""Known-future covariates must reach the end of the horizon."""

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel


def check_future(panel: Panel, horizon: int) -> None:
    """Gaps in a known-future covariate are masked. Values that stop short of the horizon are a mistake."""
    live = np.flatnonzero(panel.ends == panel.ends.max()) if panel.aligned else np.arange(len(panel))
    for name in panel.future:
        known = ~np.isnan(panel.window(live, panel.ends[live] - horizon, 2 * horizon, name))
        ahead = known[:, horizon:]  # A series whose rows stopped before the present may go without.
        lacking = ~ahead[:, -1] if not ahead[:, -1].any() else known[:, horizon - 1] & ~ahead.any(axis=1)
        if lacking.any():
            which = int(lacking.argmax())
            row, have = live[which], int(np.flatnonzero(ahead[which]).max(initial=-1)) + 1
            first, last = (panel.grid.label(int(panel.ends[row]) + step) for step in (have, horizon - 1))
            others = f" and {lacking.sum() - 1:,} more" if lacking.sum() > 1 else ""
            raise NightcastError(
                f"The future covariate {panel.declared_as(name)!r} has no values from {first} to {last}, for the "
                f"series {panel.ids[row]!r}{others}. Add rows for those times with the target left empty, "
                "or declare it as past."
            )
