"""The models that each preset trains. Their sizes follow the data's size, never its name."""

from nightcast.data_contracts.config import ModelSpec, Preset

BASELINES = ("naive", "seasonal-naive")
MIN_STEPS = 150


def preset_models(preset: Preset, cells: int) -> tuple[ModelSpec, ...]:
    """`cells` is the number of values to learn from. A small panel has less to teach, and a huge one more."""

    def network(name: str, steps: int, seeds: int = 1, label: str | None = None, **options: object) -> ModelSpec:
        scaled = round(steps * min(max((cells / 2e6) ** 0.25, 1), 3))
        budget = max(min(scaled, cells * steps // 20_000), MIN_STEPS)
        return ModelSpec(name=name, label=label, seeds=seeds, options={"steps": budget, **options})

    cheap = [ModelSpec(name=name) for name in (*BASELINES, "median-of-medians", "nlinear-exact")]
    if preset == "fast":
        return (*cheap, network("mlp", 400))
    if preset == "standard":
        return (*cheap, network("mlp", 700, seeds=3))
    others = [network("nbeats", 1000, seeds=2), network("lstm", 400), network("dlinear", 500)]
    return (*cheap, network("mlp", 1500, seeds=5), *others)
