"""What a stage is: a function from typed values to a typed value. An executor decides how it runs."""

import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

import tenacity
from tqdm import tqdm

from nightcast.models.threads import side_by_side

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

RETRY_SECONDS = [1.0, 4.0]  # The pause before each further try.

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    run_name: str | None = None  # A format over the function's arguments, such as "train-{job.key}".
    cached: bool = False  # Its result depends on its arguments alone, and costs enough to be worth keeping.
    retry_on: tuple[type[Exception], ...] = ()


def stage(
    run_name: str | None = None, cached: bool = False, retry_on: tuple[type[Exception], ...] = ()
) -> Callable[[F], F]:
    """Tell executors how to treat a function. One without this mark simply runs once."""

    def mark(function: F) -> F:
        vars(function)["stage"] = Stage(run_name, cached, retry_on)
        return function

    return mark


def stage_of(function: Callable[..., Any]) -> Stage:
    return getattr(function, "stage", Stage())


def with_progress(items: Sequence[R], label: str) -> Iterable[R]:
    """Draw a bar in a notebook, and in a terminal if progress messages are wanted."""
    wanted = "ipykernel" in sys.modules or (logger.isEnabledFor(logging.INFO) and sys.stderr.isatty())
    return tqdm(items, label, leave=False) if wanted and len(items) > 1 else items


class Executor:
    """Runs stages in this process, and keeps nothing. The flows have one that makes each a Prefect task."""

    @property
    def has_workers(self) -> bool:
        """Whether `each` hands its calls to other processes."""
        return False

    @property
    def link(self) -> str | None:
        """Where people can see the stages run."""
        return None

    def __call__(self, function: Callable[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(stage_of(function).retry_on),
            wait=tenacity.wait_chain(*map(tenacity.wait_fixed, RETRY_SECONDS)),
            stop=tenacity.stop_after_attempt(1 + len(RETRY_SECONDS)),
            reraise=True,
        )
        return retrying(function, *arguments, **keywords)

    def attempt(self, function: Callable[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> R | Exception:
        """The result, or the error that stopped the stage."""
        try:
            return self(function, *arguments, **keywords)
        except Exception as error:
            return error

    def attempt_each(
        self, function: Callable[..., R], calls: Sequence[tuple[Any, ...]], thread_safe: Sequence[bool] = ()
    ) -> list[R | Exception]:
        """Run a stage once for each set of arguments. The calls may run side by side, so none may need another.

        Those that are `thread_safe` do so even in this process, after the others.
        """
        together, results = [index for index, is_safe in enumerate(thread_safe) if is_safe], {}

        def attempt(index: int) -> None:
            results[index] = self.attempt(function, *calls[index])

        turns = [[index] for index in range(len(calls)) if index not in together] + ([together] if together else [])
        for turn in with_progress(turns, function.__name__):
            if len(turn) == 1:
                attempt(turn[0])
            else:
                side_by_side(attempt, turn)
        return [results[index] for index in range(len(calls))]

    def each(
        self, function: Callable[..., R], calls: Sequence[tuple[Any, ...]], thread_safe: Sequence[bool] = ()
    ) -> list[R]:
        """The same, where every call must succeed."""
        results = []
        for result in self.attempt_each(function, calls, thread_safe):
            if isinstance(result, Exception):
                raise result
            results.append(result)
        return results
