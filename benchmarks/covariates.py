"""What neighbours and covariates add on Beijing's PM2.5: `python benchmarks/covariates.py`.

Each figure is the ensemble's MAE in the last backtest fold, averaged over three seeds.
"""

from statistics import mean

import nightcast

CASES = {
    "the target alone": {"past": [], "neighbours": 0},
    "with neighbours": {"past": []},
    "with neighbours and covariates": {},
}

if __name__ == "__main__":
    for case, settings in CASES.items():
        fits = [
            nightcast.fit("air-quality", preset="fast", seed=seed, extra_models=[], **settings) for seed in range(3)
        ]
        errors = [dict(fit.leaderboard.select("model", "error").iter_rows()) for fit in fits]
        seeds = [round(one["ensemble"], 2) for one in errors]
        print(f"{case}: {mean(seeds):.2f} {seeds}; seasonal naive {errors[0]['seasonal-naive']:.2f}", flush=True)
