# `nightcast up` registers these, and a copy of `nightly` for each config that it is given. On a server of your own:
#   prefect work-pool create nightcast --type process && prefect deploy --all
name: nightcast
deployments:
  - name: train
    entrypoint: nightcast.flows.train.train
    work_pool: {name: nightcast}
  - name: forecast
    entrypoint: nightcast.flows.forecast.forecast
    work_pool: {name: nightcast}
  - name: nightly
    entrypoint: nightcast.flows.nightly.nightly
    work_pool: {name: nightcast}
    parameters: {config: nightly.yaml}
    schedules:
      - {cron: "0 4 * * *", timezone: UTC, slug: nightly}
    concurrency_limit: {limit: 1, collision_strategy: ENQUEUE}
