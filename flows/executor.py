"""Runs each stage as a Prefect task: here, or on the Dask cluster that the setting `dask` stands for.

Prefect's own cache is off, since it stores pickles and misses edits to helpers. See tasks/storage/cache.py.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from nightcast.flows import cluster
from nightcast.models import custom
from nightcast.tasks.stage import RETRY_SECONDS, Executor, stage_of
from nightcast.tasks.storage import values
from nightcast.tasks.storage.cache import cached_call, writing

P = ParamSpec("P")
R = TypeVar("R")


def _call(function: Callable[..., R], /, *arguments: Any, **keywords: Any) -> R:
    if stage_of(function).cached:
        return cached_call(function, *arguments, **keywords)
    return function(*arguments, **keywords)


def _task(body: Callable[..., Any], function: Callable[..., Any], run_name: str | None) -> Task[..., Any]:
    """A task that runs `body`, with the name and the retries of the stage `function`."""
    name, retry_on = function.__name__.replace("_", "-"), stage_of(function).retry_on

    def may_pass(task: Any, task_run: Any, state: Any) -> bool:
        return isinstance(state.data, retry_on)

    return Task(
        body,
        name=name,
        task_run_name=run_name or name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS) if retry_on else 0,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=may_pass,
    )


@cache
def task_of(function: Callable[..., Any]) -> Task[..., Any]:
    @wraps(function)
    def body(*arguments: Any, **keywords: Any) -> Any:
        return _call(function, *arguments, **keywords)

    return _task(body, function, stage_of(function).run_name)


def _on_worker(function: Callable[..., Any], arguments: Any, models: Sequence[str]) -> Any:
    """Values travel as descriptions, whose parts lie in the home that the workers share."""
    custom.import_models(models)
    result = _call(function, *values.restore(arguments))
    with writing():
        return values.describe(result)


class PrefectExecutor(Executor):
    """Without `dask`, tasks run in this process. `models` are those that workers import."""

    def __init__(self, dask: int | str | None = None, models: Sequence[str] = ()) -> None:
        self.dask, self.models = dask, models

    @property
    def has_workers(self) -> bool:
        return self.dask is not None

    @property
    def link(self) -> str | None:
        return flow_run.ui_url

    def __call__(self, function: Callable[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
        return task_of(function)(*arguments, **keywords)

    def attempt_each(
        self, function: Callable[..., R], calls: Sequence[tuple[Any, ...]], thread_safe: Sequence[bool] = ()
    ) -> list[R | Exception]:
        if self.dask is None:
            return super().attempt_each(function, calls, thread_safe)
        submissions = []
        for arguments in calls:
            named = inspect.signature(function).bind(*arguments).arguments
            task = _task(_on_worker, function, (stage_of(function).run_name or "").format(**named))
            with writing():
                described = values.describe(arguments)
            submissions.append((task, {"function": function, "arguments": described, "models": self.models}))
        results = cluster.run_all(self.dask, submissions)
        return [result if isinstance(result, Exception) else values.restore(result) for result in results]
