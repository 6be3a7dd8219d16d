"""A module for each command. Each imports its heavy dependencies only when it runs."""

SUMMARIES = {
    "inspect": "Show what is read from a file, and the contract's verdict.",
    "run": "Backtest, train and combine many models, then forecast and report.",
    "predict": "Forecast newer data with a finished run's model, without training.",
    "show": "Print one series' forecast, from a run or from the last night.",
    "serve": "Serve the report for every series, and a JSON API, until Ctrl-C.",
    "nightly": "Run one night: take in, score, challenge, gate and publish.",
    "status": "Show the last nights, the champion and live accuracy. Exits with 1 on an alarm.",
    "rollback": "Restore the previous champion and its forecast.",
    "undo": "Take back the last night's data, and all that was learnt from it.",
    "up": "Run Prefect, a worker, the schedules, MLflow and the pages, until Ctrl-C.",
    "backup": "Write the home, with its nights, MLflow and Prefect, to one file.",
    "restore": "Unpack a backup into a new home.",
    "search": "Tune a model's options. Run it again to resume.",
    "benchmark": "Run a paper's protocol, and show our figures beside its own.",
    "submission": "Write a Kaggle Web Traffic submission from a run's forecast.",
}
