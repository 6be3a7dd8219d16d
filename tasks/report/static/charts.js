// Draws the charts that charts.py describes, with uPlot. Users' text only ever goes into textContent.
const STYLES = {
  actual: { stroke: "#6c7686", width: 1.2 },
  ensemble: { stroke: "#2257c9", width: 1.8 },
  second: { stroke: "#c9700a", width: 1.4 },
  aim: { stroke: "#5b6678", width: 1, dash: [4, 5] },
  band: { stroke: "#a9c1f2", width: 0.5 },
};
const AXIS = { stroke: "#5b6678", font: "12px system-ui, sans-serif", grid: { stroke: "#e1e5ec", width: 1 }, ticks: { show: false } };

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function amount(value) {
  if (value == null) return "–";
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en-US", digits);
}

function percent(value) {
  return value == null ? "–" : `${Math.round(100 * value)}%`;
}

function axisLabels(values) {
  const span = values.at(-1) - values[0], largest = Math.max(...values.map(Math.abs));
  const notation = largest >= 1e4 && span > largest / 100 ? "compact" : "standard";
  return values.map((value) => value.toLocaleString("en-US", { notation, maximumSignificantDigits: 12 }));
}

// A value with no neighbour would have no line to show it.
function lonePoints(plot, index) {
  const y = plot.data[index];
  return [...y.keys()].filter((k) => y[k] != null && y[k - 1] == null && y[k + 1] == null);
}

function drawChart(host, chart) {
  const { x, labels, lines } = chart, include = chart.include ?? [];
  const timeAt = (value) => (labels ? labels[x.indexOf(value)] ?? "" : String(value));
  const size = () => ({ width: host.clientWidth, height: host.clientWidth > 600 ? 300 : 220 });
  const bounds = [...lines.keys()].filter((k) => lines[k].style === "band");
  const longest = Math.max(...(labels ?? ["0000"]).map((label) => label.length));
  const plot = new uPlot({
    ...size(),
    padding: [10, 4 * longest, 0, 0],
    scales: {
      x: { time: false, range: (_, low, high) => (x.length > 1 ? [low, high] : [x[0] - 1, x[0] + 1]) },
      y: { range: (_, low, high) => uPlot.rangeNum(Math.min(low ?? 0, ...include), Math.max(high ?? 1, ...include), 0.05, true) },
    },
    axes: [
      { ...AXIS, size: 28, space: 8 * longest + 16, grid: { show: false }, values: (_, at) => at.map(timeAt),
        incrs: [0, 1, 2, 3, 4, 5].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power)) },
      { ...AXIS, values: (_, at) => (chart.percent ? at.map(percent) : axisLabels(at)),
        size: (_, shown) => 16 + 7 * Math.max(3, ...(shown ?? []).map((label) => label.length)) },
    ],
    series: [
      { label: chart.x_name, value: (_, value) => (value == null ? "–" : timeAt(value)) },
      ...lines.map((line) => ({
        ...STYLES[line.style],
        label: line.label,
        spanGaps: line.style === "aim",
        value: (_, value) => (chart.percent ? percent : amount)(value),
        points: { show: false, filter: lonePoints, size: 7, fill: STYLES[line.style].stroke },
      })),
    ],
    bands: bounds.length === 2 ? [{ series: [bounds[1] + 1, bounds[0] + 1], fill: "#cddbf899" }] : [],
    cursor: { y: false },
  }, [x, ...lines.map((line) => line.y)], host);
  for (const kind of ["touchstart", "touchmove"]) {
    plot.over.addEventListener(kind, ({ touches: [touch] }) => {
      const box = plot.over.getBoundingClientRect();
      plot.setCursor({ left: touch.clientX - box.left, top: touch.clientY - box.top });
    }, { passive: true });
  }
  const watcher = new ResizeObserver(() => host.clientWidth !== plot.width && plot.setSize(size()));
  watcher.observe(host);
  return () => { watcher.disconnect(); plot.destroy(); };
}

for (const host of document.querySelectorAll("[data-chart]")) drawChart(host, JSON.parse(host.dataset.chart));

// Nobody rewrites the page on a machine that has stopped, so the page itself looks at the clock.
const overdue = document.getElementById("overdue");
if (overdue) overdue.hidden = Date.now() < Date.parse(overdue.dataset.after);
