# Simulated page views in the Kaggle file's shape. They show speed and memory, and say nothing about accuracy.
data: dataset:simulated-wikipedia
simulated_series: 2000
horizon: 62
metric: smape
minimum: 0
