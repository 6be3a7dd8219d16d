// Finds a series and shows it: from the blocks in this file, or from the server that sent the page.
const ROWS_AT_ONCE = 50;

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function inFile(data) {
  const index = unpacked(data.index);
  return {
    async search({ query, sort, descending, limit }) {
      const words = query.normalize("NFC").toLowerCase().split(/[\s_]+/).filter(Boolean);
      const rows = (await index).filter((row) => words.every((word) => row.series_id.toLowerCase().includes(word)));
      const order = (a, b) => (a === b ? 0 : a == null ? 1 : b == null ? -1 : (a < b) === descending ? 1 : -1);
      return { count: rows.length, series: rows.sort((a, b) => order(a[sort], b[sort])).slice(0, limit) };
    },
    async view(name) {
      const place = (await index).findIndex((row) => row.series_id === name);
      if (place < 0) return null;
      const block = await unpacked(data.blocks[Math.floor(place / data.block_size)]);
      return { times: block.times, series: [block.series[place % data.block_size]] };
    },
  };
}

function onServer() {
  async function ask(path, parameters) {
    const answer = await fetch(`${location.origin}${location.pathname}${path}?${new URLSearchParams(parameters)}`);
    return answer.ok ? answer.json() : null;
  }
  return { search: (parameters) => ask("api/series", parameters), view: (name) => ask("view", { series_id: name }) };
}

function signed(share) {
  return share == null ? "–" : `${share >= 0.005 ? "+" : ""}${percent(share)}`;
}

function seriesLines(data, one) {
  const first = one.end - one.history.length, ahead = one.end + data.gap;
  const start = first + Math.max(one.history.findIndex((value) => value != null), 0);
  const x = Array.from({ length: ahead + data.horizon - start }, (_, k) => start + k);
  const line = (label, style, from, values) => ({ label, style, y: x.map((at) => values?.[at - from] ?? null) });
  const lines = [line("actual", "actual", first, one.history), line(data.earlier, "second", one.earlier_first, one.earlier)];
  lines.push(...data.band.map((name) => line(name, "band", ahead, one[name])), line("forecast", "ensemble", ahead, one.forecast));
  return { x, lines: lines.filter(({ y }) => y.some((value) => value != null)) };
}

function row(tag, cells) {
  const made = element("tr");
  made.append(...cells.map((cell) => element(tag, cell)));
  return made;
}

function explore(root, data) {
  const source = document.body.hasAttribute("data-served") ? onServer() : inFile(data);
  const part = (name) => root.querySelector(`.${name}`);
  const state = { query: "", sort: "size", descending: true, limit: ROWS_AT_ONCE };
  let erase = () => {}, chosen, searches = 0;

  async function show(name) {
    if (chosen === name) return;
    chosen = name;
    const view = await source.view(name);
    if (chosen !== name || !view) return;
    const [one] = view.series, { x, lines } = seriesLines(data, one), columns = data.columns;
    part("name").textContent = name;
    const facts = [`Recent size ${amount(one.size)}`];
    if (one.error != null) facts.push(`${data.metric} ${amount(one.error)} and bias ${signed(one.bias)} in the ${data.earlier}`);
    if (one.alerts) facts.push(`${one.alerts} alert${one.alerts > 1 ? "s" : ""} tonight`);
    if (one.fallback) facts.push(`Fallback for ${one.fallback}`);
    part("facts").textContent = facts.join(" · ");
    erase();
    erase = drawChart(part("plot"), { x, lines, labels: x.map((at) => view.times[at]), x_name: "time" });
    const cell = (column, value) => (column.startsWith("p_above_") ? percent : amount)(value);
    const ahead = one.forecast.map((_, k) => [view.times[one.end + data.gap + k], ...columns.map((c) => cell(c, one[c][k]))]);
    part("ahead").replaceChildren(row("th", ["time", ...columns]), ...ahead.map((cells) => row("td", cells)));
    const past = lines.filter(({ style }) => style === "actual" || style === "second");
    const before = [...x.keys()].filter((k) => x[k] < one.end).reverse();
    part("before").replaceChildren(
      row("th", ["time", ...past.map(({ label }) => label)]),
      ...before.map((k) => row("td", [view.times[x[k]], ...past.map(({ y }) => amount(y[k]))])),
    );
    for (const listed of root.querySelectorAll(".found tr")) listed.classList.toggle("ours", listed.title === name);
  }

  function choose(name) {
    show(name).then(() => part("detail").scrollIntoView({ block: "nearest" }));
  }

  async function list() {
    const turn = ++searches, found = await source.search(state);
    if (turn !== searches) return;
    if (!found) return void (part("count").textContent = "The server did not answer.");
    part("found").replaceChildren(...found.series.map((one) => {
      const cells = ["", amount(one.size), amount(one.error), signed(one.bias), one.fallback ? "yes" : "", one.alerts || ""];
      cells.length = root.querySelectorAll("[data-sort]").length;
      const made = Object.assign(row("td", cells), { title: one.series_id, onclick: () => choose(one.series_id) });
      made.firstChild.append(element("button", one.series_id));
      made.classList.toggle("ours", one.series_id === chosen);
      return made;
    }));
    part("count").textContent = `${amount(found.count)} found`;
    part("more").hidden = found.count <= state.limit || state.limit >= 1000;
    for (const header of root.querySelectorAll("[data-sort]")) {
      header.parentNode.ariaSort = header.dataset.sort !== state.sort ? "none" : state.descending ? "descending" : "ascending";
    }
    if (state.query && found.count === 1) show(found.series[0].series_id);
  }

  show(data.examples[0][1]);
  if (!part("search")) return;
  part("search").oninput = ({ target }) => list(Object.assign(state, { query: target.value, limit: ROWS_AT_ONCE }));
  part("more").onclick = () => list(Object.assign(state, { limit: Math.min(4 * state.limit, 1000) }));
  for (const header of root.querySelectorAll("[data-sort]")) {
    const sort = header.dataset.sort;
    header.onclick = () => list(Object.assign(state, { sort, descending: sort === state.sort ? !state.descending : sort !== "series_id" }));
  }
  part("examples").append(...data.examples.map(([kind, name]) => Object.assign(element("button", kind), { onclick: () => choose(name) })));
  list();
}

const explorer = document.getElementById("explorer");
if (explorer) explore(explorer, JSON.parse(document.getElementById("series").textContent));
