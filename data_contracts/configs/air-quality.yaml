# Hourly PM2.5 at twelve sites in Beijing, 2013 to 2017 (UCI, CC BY 4.0).
data: dataset:beijing/multisite
id: station
time: [year, month, day, hour]
target: PM2.5
# Observed weather is known only up to the present. A weather forecast would go under `future`.
past: [PM10, NO2, CO, TEMP, PRES, DEWP, RAIN, WSPM, wd]
horizon: 24
metric: mae
thresholds: [35, 75]
minimum: 0
extra_models: [lstm, nbeats, dlinear]
