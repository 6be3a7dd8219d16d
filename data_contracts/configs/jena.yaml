# Air temperature in Jena, as hourly means of ten-minute readings (Max Planck Institute for Biogeochemistry, CC BY 4.0).
data: dataset:jena
time: Date Time
target: T (degC)
past: [p (mbar), rh (%), Tdew (degC), wv (m/s)]
frequency: hourly
aggregate: mean
horizon: 24
metric: mae
