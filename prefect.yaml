# `nightcast up` registers these. On a server of your own:
#   prefect work-pool create nightcast --type process && prefect deploy --all
name: nightcast
deployments:
  - name: train
    entrypoint: nightcast.flows.train.train
    work_pool: {name: nightcast}
  - name: forecast
    entrypoint: nightcast.flows.forecast.forecast
    work_pool: {name: nightcast}
