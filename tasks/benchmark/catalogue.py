"""The benchmarks by name."""

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.tasks.benchmark import competitions, long_horizon, next_step, web_traffic
from nightcast.tasks.benchmark.protocol import Benchmark

BENCHMARKS: dict[str, type[Benchmark]] = {
    "ett-linear": long_horizon.EttLinear,
    "ett-transformers": long_horizon.EttTransformers,
    "revin": long_horizon.Revin,
    "m3-nbeats": competitions.M3,
    "tourism-nbeats": competitions.Tourism,
    "m4-nbeats": competitions.M4,
    "web-traffic": web_traffic.WebTraffic,
    "seoul-pm10": next_step.Seoul,
    "jena": next_step.Jena,
}


def create(name: str, full: bool = False, seed: int = 0) -> Benchmark:
    if name not in BENCHMARKS:
        raise NightcastError(f"There is no benchmark {name!r}. {suggest(name, BENCHMARKS)}")
    if not 0 <= seed < 2**31:
        raise NightcastError(f"The seed must be from 0 to {2**31 - 1}, not {seed}.")
    return BENCHMARKS[name](name, full, seed)
