# Hourly PM2.5 in Seoul (AirKorea), joined with the city's weather (Korea Meteorological Administration).
data: dataset:seoul/air
id: 측정소명
time: 측정일시
target: PM25
join: dataset:seoul/weather
past: [PM10, NO2, CO, SO2, O3, 기온, 풍속, 습도, 해면기압]
holidays: KR
horizon: 48  # From any hour of today, this reaches the end of tomorrow.
metric: mae
thresholds: [35, 75]  # Korea grades a day's mean above 35 as bad, and above 75 as very bad.
minimum: 0
