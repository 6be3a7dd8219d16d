# The twelve Beijing sites of `air-quality`, with three pollutants forecast at once (UCI, CC BY 4.0).
data: dataset:beijing/multisite
id: station
time: [year, month, day, hour]
target: [PM2.5, PM10, NO2]
past: [TEMP, PRES, DEWP, RAIN, WSPM]
holidays: CN
horizon: 24
metric: mase
minimum: 0
