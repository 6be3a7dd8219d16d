"""Where a flow's heavy tasks run."""

from collections.abc import Sequence
from typing import Any

from prefect import Task

from nightcast.data_contracts.config import Config


def spread(config: Config, task: Task[..., Any], calls: Sequence[dict[str, Any]]) -> list[Any]:
    """Run a task once per set of arguments. A call that fails gives its exception in place of a result.

    They run one after another, and each uses every core.
    """
    return [task(**arguments, return_state=True).result(raise_on_failure=False) for arguments in calls]
