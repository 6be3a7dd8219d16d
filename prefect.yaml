# `nightcast up` registers these, with a copy of `nightly` for each config that it is given in place of this one.
# On a server of your own, write nightly.yaml, and then:
#   prefect work-pool create nightcast --type process && prefect deploy --all
name: nightcast
deployments:
  - name: train
    entrypoint: nightcast.flows.train.train
    enforce_parameter_schema: false  # The form sends null for an empty box. The run judges its settings itself.
    work_pool: {name: nightcast}
  - name: forecast
    entrypoint: nightcast.flows.forecast.forecast
    enforce_parameter_schema: false
    work_pool: {name: nightcast}
  - name: nightly
    entrypoint: nightcast.flows.nightly.nightly
    work_pool: {name: nightcast}
    parameters: {config: nightly.yaml}
    schedules:
      - {cron: "0 4 * * *", timezone: UTC, slug: nightly}
