// Okabe and Ito's colours, which stay distinct with colour blindness. Lines differ in symbol too.
const palette = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999"];
const symbols = ["circle", "square", "triangle-up", "cross", "x", "star", "hexagon"];
const patterns = ["", "/", ".", "\\", "x", "-", "|"];
const metricNames = { file_size: "size", installed_size: "installed", text_size: "text" };
const chosen = { series: 0, track: 1 };
const detail = element("div");

function figure(value, unit) {
  if (unit === "bytes") return shortSize(value);
  return unit === "count" ? exact(value) : `${exact(value)} ${unit}`;
}

function card(title, ...content) {
  return element("section", { className: "card" }, element("h2", {}, title), ...content);
}

function standings(title, rows, describe) {
  const body = rows.map((row) => {
    const series = data.series[row.series];
    const track = series.tracks[row.track];
    const name = track.name.split("/").pop() || series.name;
    const open = () => {
      choose(row.series, row.track || 1);
      detail.scrollIntoView({ behavior: "smooth" });
    };
    const [note, ...figures] = describe(row, track.units[row.metric]);
    return element("tr", {},
      element("td", {},
        element("button", { className: "link", onclick: open }, name),
        element("div", { className: "muted small" }, track.name ? `${series.name} · ${note}` : note)),
      element("td", { className: "number" }, ...figures));
  });
  return rows.length ? card(title, element("table", {}, body)) : null;
}

function overview() {
  const nearest = standings("Nearest its limit", data.nearest, (row, unit) => {
    const share = row.value / row.against;
    const [tone, mark] = share > 1 ? ["bad", "✕ "] : share >= 0.95 ? ["warn", "! "] : ["good", ""];
    return [
      `${metricNames[row.metric] ?? row.metric} ${figure(row.value, unit)} of ${figure(row.against, unit)}`,
      element("div", { className: tone }, `${mark}${(100 * share).toFixed(1)}%`,
        element("div", { className: "meter" }, element("div", { style: `width: ${100 * share}%` }))),
    ];
  });
  const fastest = standings("Growing fastest", data.fastest, (row) => [
    `since ${row.since}`,
    `+${(100 * (row.value / row.against - 1)).toFixed(1)}%`,
    element("div", { className: "muted small" }, `+${shortSize(row.value - row.against)}`),
  ]);
  return element("div", { className: "grid" }, nearest, fastest);
}

// A chart is a title, a track, and the metrics of that track to draw.
function chartsOf(series, binary) {
  const [whole] = series.tracks;
  const starting = (track, prefix) => Object.keys(track.figures).filter((name) => name.startsWith(prefix));
  const charts = series.lone && !Object.keys(whole.limits).includes("file_size") ? [] : [
    { title: "Artifact", track: whole, metrics: series.lone ? ["file_size"] : ["file_size", "installed_size"] },
  ];
  if (binary) {
    const buckets = starting(binary, "buckets.").filter((name) => /(?<!\.other)\.bytes$/.test(name));
    charts.push(
      { title: "Binary", track: binary, metrics: ["file_size", "text_size"] },
      { title: "Binary by class", track: binary, metrics: starting(binary, "classes."), stacked: true },
      { title: "Buckets", track: binary, metrics: buckets },
      { title: "Exports", track: binary, metrics: ["exports"] });
  }
  // Measurements, and whatever else has a limit, each get a chart of their own.
  for (const track of binary ? [whole, binary] : [whole]) {
    const drawn = charts.filter((c) => c.track === track && !c.stacked).flatMap((c) => c.metrics);
    for (const metric of new Set([...starting(track, "measurements."), ...Object.keys(track.limits)])) {
      if (!drawn.includes(metric)) charts.push({ title: metric.replace("measurements.", ""), track, metrics: [metric] });
    }
  }
  const hasValues = (chart) => (metric) => chart.track.figures[metric]?.some((value) => value);
  return charts.map((c) => ({ ...c, metrics: c.metrics.filter(hasValues(c)) })).filter((c) => c.metrics.length);
}

function linesOf({ track, metrics, stacked }) {
  const shortName = (metric) => metricNames[metric] ?? metric.replace(/^(classes|buckets|measurements)\.|\.bytes$/g, "");
  const lines = metrics.map((metric) => ({ metric, name: shortName(metric), values: track.figures[metric] }));
  if (!stacked) return lines;
  const weight = (line) => line.values.reduce((sum, value) => sum + value, 0);
  lines.sort((a, b) => weight(b) - weight(a));
  const rest = lines.splice(palette.length - 2);
  const values = lines[0].values.map((_, at) => rest.reduce((sum, line) => sum + line.values[at], 0));
  return rest.length ? [...lines, { name: "the rest", values }] : lines;
}

function limitTrace(track, line, scaled, text, color) {
  const limits = track.limits[line.metric];
  const raised = limits.map((limit, at) => at > 0 && limits[at - 1] !== null && limit > limits[at - 1]);
  const reason = (at) => track.raises[line.metric].findLast((raise) => raise.new === limits[at])?.reason;
  return {
    name: plotText(`${line.name} limit`), y: scaled(limits), mode: "lines+markers",
    line: { color, width: 1.5, dash: "dash", shape: "hv" },
    marker: { symbol: "arrow-up", size: raised.map((is) => (is ? 11 : 0)), opacity: 1, line: { width: 0 } },
    text: limits.map((limit, at) => text(limit) + (raised[at] ? plotText(`, raised: ${reason(at) ?? "no reason given"}`) : "")),
    hovertemplate: "%{text}",
  };
}

function draw(node, chart, commits) {
  const { track, stacked } = chart;
  const lines = linesOf(chart);
  const unit = track.units[chart.metrics[0]];
  const largest = lines.flatMap((line) => line.values).reduce((a, b) => Math.max(a, b), 0);
  const scale = unit === "bytes" ? byteUnit(largest) : { name: unit === "count" ? "" : unit, bytes: 1 };
  const scaled = (values) => values.map((value) => (value === null ? null : value / scale.bytes));
  const text = (value) => (value === null ? "" : plotText(unit === "bytes" ? `${exact(value)} bytes` : figure(value, unit)));
  const sparse = commits.length <= 40;

  const traces = lines.flatMap((line, n) => {
    const color = palette[n % palette.length];
    const trace = { name: plotText(line.name), y: scaled(line.values), text: line.values.map(text), hovertemplate: "%{text}" };
    if (stacked) {
      const fillpattern = { shape: patterns[n], bgcolor: color, fgcolor: themeColor("card"), size: 7, solidity: 0.12 };
      return [{ ...trace, stackgroup: "classes", mode: commits.length < 2 ? "markers" : "lines", line: { width: 0, color }, fillcolor: color, fillpattern }];
    }
    const marker = { symbol: symbols[n % symbols.length], size: 7, maxdisplayed: sparse ? 0 : 12 };
    const drawn = { ...trace, mode: "lines+markers", line: { color, width: 2 }, marker };
    return track.limits[line.metric] ? [drawn, limitTrace(track, line, scaled, text, color)] : [drawn];
  });
  const marks = chart.title === "Binary" ? Object.keys(track.toolchains).map(Number) : [];
  if (marks.length) {
    const wrapped = (at) => plotText(track.toolchains[at] ?? "").replaceAll("; ", "<br>");
    traces.push({
      name: "new toolchain", mode: "markers", cliponaxis: false, hovertemplate: "%{text}",
      y: commits.map((_, at) => (marks.includes(at) ? 0 : null)), text: commits.map((_, at) => wrapped(at)),
      marker: { symbol: "diamond", size: 9, color: themeColor("muted") },
    });
  }

  // Commits are evenly spaced. The hover's heading comes from the category, the axis from the label.
  const x = commits.map((c) => plotText(`${c.label} · ${c.date} ${(c.title ?? "").slice(0, 50)}`));
  const step = Math.ceil(commits.length / Math.max(2, Math.floor(node.clientWidth / 80)));
  const ticks = commits.map((_, at) => at).filter((at) => (commits.length - 1 - at) % step === 0);
  const rule = { type: "line", yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: themeColor("muted"), width: 1, dash: "dot" } };
  Plotly.newPlot(node, traces.map((trace) => ({ ...trace, x })), {
    margin: { l: 8, r: 24, t: 8, b: 8 }, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: themeColor("muted"), family: "system-ui, sans-serif", size: 12 },
    hovermode: "x unified",
    hoverlabel: { bgcolor: themeColor("card"), bordercolor: themeColor("line"), font: { color: themeColor("text") } },
    showlegend: traces.length > 1,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    shapes: marks.map((at) => ({ ...rule, x0: at, x1: at })),
    xaxis: {
      type: "category", automargin: true, showgrid: false, tickangle: 0, linecolor: themeColor("line"),
      tickvals: ticks.map((at) => x[at]), ticktext: ticks.map((at) => plotText(commits[at].label)),
    },
    yaxis: {
      automargin: true, fixedrange: true, rangemode: "tozero", zeroline: false, gridcolor: themeColor("line"),
      ticksuffix: plotText(` ${scale.name} `), tickformat: ",~g",
    },
  }, plotOptions);
}

function reasons(list) {
  return element("ul", { className: "reasons" }, list.map((reason) => element("li", {},
    element("span", { className: "amount number" }, reason.mark + signed(reason.delta, shortSize(reason.delta))),
    element("code", {}, reason.name),
    element("span", { className: "muted small" }, reason.remark && ` ${reason.remark}`),
    reason.parts.length ? reasons(reason.parts) : null)));
}

function jumps(series) {
  const rows = series.jumps.map((jump) => {
    const commit = series.commits[jump.point];
    return element("tr", {},
      element("td", {},
        commit.url ? element("a", { href: commit.url }, commit.label) : element("strong", {}, commit.label),
        element("div", { className: "muted small" }, [commit.date, commit.title].filter(Boolean).join(" · "))),
      element("td", { className: `number ${jump.delta > 0 ? "bad" : "good"}` }, signed(jump.delta, shortSize(jump.delta))),
      element("td", {}, reasons(jump.reasons)));
  });
  const head = element("thead", {}, element("tr", {},
    element("th", {}, "When"), element("th", { className: "number" }, "Installed"), element("th", {}, "Why")));
  const isMarked = (reason) => reason.mark || reason.parts.some(isMarked);
  const marked = series.jumps.some((jump) => jump.reasons.some(isMarked));
  return card("Largest jumps", rows.length
    ? element("table", { className: "jumps" }, head, element("tbody", {}, rows))
    : element("p", { className: "muted" }, "The size has not changed."),
    marked ? element("p", { className: "muted small" }, data.legend) : null);
}

function selector(id, label, names, first, selected, onchange) {
  const options = names.map((name, at) => element("option", { value: at, selected: at === selected }, name));
  const select = element("select", { id, onchange: () => onchange(Number(select.value)) }, options.slice(first));
  return options.length > first ? element("label", { className: "muted" }, label, select) : null;
}

function choose(number, rank) {
  Object.assign(chosen, { series: number, track: rank });
  const series = data.series[number];
  const focused = document.activeElement.id;
  const charts = chartsOf(series, series.tracks[rank]);
  const nodes = charts.map(() => element("div", { className: "chart" }));
  detail.querySelectorAll(".chart").forEach((node) => Plotly.purge(node));
  detail.replaceChildren(
    element("div", { className: "choices" },
      selector("series", "Artifact", data.series.map((item) => item.name), 0, number, (at) => choose(at, 1)),
      selector("binary", "Binary", series.tracks.map((track) => track.name), 1, rank, (at) => choose(number, at))),
    element("div", { className: "grid" }, charts.map((chart, at) => card(chart.title, nodes[at]))),
    jumps(series));
  charts.forEach((chart, at) => draw(nodes[at], chart, series.commits));
  document.getElementById(focused)?.focus();
}

const count = (number, noun) => `${exact(number)} ${noun}${number === 1 ? "" : "s"}`;
main.append(
  element("h1", {}, document.title),
  element("div", { className: "muted" }, `${count(data.series.length, "artifact")} over ${count(data.commit_count, "build")}`),
  ...data.problems.map((text) => element("p", { className: "warn" }, `Left out: ${text}`)),
  overview(),
  detail);
choose(data.nearest[0]?.series ?? 0, data.nearest[0]?.track || 1);
darkMode.addEventListener("change", () => choose(chosen.series, chosen.track));
