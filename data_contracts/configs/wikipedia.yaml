# Daily views of Wikipedia pages: Kaggle's train_2.csv if it is in NIGHTCAST_DATA/wikipedia, otherwise the Monash copy.
data: dataset:wikipedia
horizon: 62
metric: smape
minimum: 0
extra_models: [lstm, nbeats, dlinear]
