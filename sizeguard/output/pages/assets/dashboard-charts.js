// The charts of the chosen platform and binary: the chosen figure, its owners, and the other figures.

// Okabe and Ito's colours, which stay distinct with colour blindness. Lines differ in symbol too.
const palette = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999"];
const symbols = { circle: "●", square: "■", "triangle-up": "▲", diamond: "◆", "triangle-down": "▼", star: "★" };
const patterns = ["", "/", ".", "\\", "x", "-", "|"];
// Plotly takes a drag for zooming, and a finger needs it for scrolling.
const hasTouch = matchMedia("(any-pointer: coarse)").matches;
// In pixels. Half of the first label stands in the margin.
const [LETTER, MARGIN] = [7.5, 60];

// A chart has a title, lines, and the link to the figure that a click on it explains.
function figureChart(view, track, metric) {
  const { series, from, to } = view;
  const line = track.lines[metric];
  const values = line.values.slice(from, to + 1).filter((value) => value !== null);
  const limits = (line.limits ?? []).slice(from, to + 1).filter((limit) => limit !== null);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  // A distant limit would flatten the line, so it is told and not drawn.
  const isNear = (limit) => low === high || (limit >= 2 * low - high && limit <= 2 * high - low);
  const limit = limits.at(-1);
  return {
    title: capital(line.words) + (track.name && !series.lone ? ` of ${fileName(track.name)}` : ""),
    remark: limits.length && values.length && !isNear(limit)
      ? `The limit of ${figure(limit, line.unit)} is ${figure(Math.abs(limit - values.at(-1)), line.unit)} ${limit > high ? "higher" : "lower"}.` : "",
    unit: line.unit, link: { binary: track.name, metric }, known: knownPoints({ track, line }),
    lines: [{ ...line, name: line.words, limits: limits.some(isNear) && line.limits, color: themeColor("accent") }],
    level: low === high && !limits.length ? figure(low, line.unit) : null,
    extent: [...values, ...limits.filter(isNear)],
    toolchains: metric === "file_size" ? track.toolchains : {},
  };
}

// Plotly's own would cut long names.
function legendOf(lines, words, marks = Object.values(symbols)) {
  return element("ul", { className: "legend small" }, lines.map((line, n) => element("li", {},
    element("span", { style: `color: ${palette[n]}`, ariaHidden: true }, `${marks[n]} `), words(line))));
}

function classChart({ series }, track) {
  const names = Object.keys(track.lines).filter((name) => name.startsWith("classes."));
  const weight = ({ values }) => values.reduce((sum, value) => sum + value, 0);
  const lines = names.map((name) => ({ values: track.lines[name].values, name: className(name) })).sort((a, b) => weight(b) - weight(a));
  const rest = lines.splice(palette.length - 2);
  if (rest.length) lines.push({ name: "the rest", values: lines[0].values.map((value, at) => value === null ? null : rest.reduce((sum, line) => sum + line.values[at], 0)) });
  const title = `Classes${series.lone ? "" : ` of ${fileName(track.name)}`}`;
  const legend = legendOf(lines, ({ name }) => name, lines.map(() => symbols.square));
  return lines.length ? { title, legend, unit: "bytes", lines, stacked: true, link: { binary: track.name, metric: "file_size", by: "class" } } : null;
}

function ownersChart(view) {
  const { whole, lines: all } = ownerLines(view);
  if (!all.length) return null;
  const mode = view.owners ?? (all.some(({ net }) => net.delta) ? "change" : "size");
  const weight = ({ net }) => (mode === "size" ? net.value : Math.abs(net.delta));
  const ranked = all.sort((a, b) => weight(b) - weight(a)).slice(0, Object.keys(symbols).length);
  const drawn = ranked.filter((line) => weight(line) >= NEGLIGIBLE * weight(ranked[0]));
  const isOfOne = drawn.every(({ binary }) => !binary.name || view.series.tracks.length === 2 || binary === view.track);
  const lines = drawn.map((line) => ({
    ...line, values: mode === "size" ? line.values : line.values.map((value) => (value === null ? null : value - line.net.old)),
  }));
  const legend = legendOf(lines, (line) => [line.inferred ? "~" : "", reasonName({ ...line, file: !line.binary.name }, true),
    element("span", { className: "muted" }, isOfOne || !line.binary.name ? "" : ` in ${fileName(line.binary.name)}`, ` ${figure(line.net.value, whole.unit)}`)]);
  return {
    title: `Owners of the ${whole.words}`, unit: whole.unit, lines, legend, isChange: mode === "change", link: linkTo(view), known: knownPoints(view),
    control: switcher("owners", [["change", "Change"], ["size", "Size"]], mode),
  };
}

function otherCharts(view) {
  const { series, track, metric } = view;
  const [whole, largest] = series.tracks;
  return [...new Set([track, whole, track.name ? track : largest].filter(Boolean))].flatMap((owner) => {
    const isCopy = (name) => series.lone && !owner.name && /^(file|installed)_size$/.test(name) && !owner.lines[name].limits;
    const others = Object.keys(owner.lines).filter((name) => owner.lines[name].offered && !(owner === track && name === metric) && !isCopy(name));
    return [...others.map((name) => figureChart(view, owner, name)).filter(({ extent }) => extent.length), classChart(view, owner)].filter(Boolean);
  });
}

// Plotly never wraps a tooltip. The cards have the whole text.
function wrapped(text, most = 4) {
  const rows = text.match(/\S.{0,29}(?=\s|$)|\S{30}/g) ?? [];
  return [...rows.slice(0, most), ...(rows.length > most ? ["…"] : [])].map(plotText).join("<br>");
}

function shortened(text, most) {
  return text.length > most ? `${text.slice(0, Math.ceil((most - 1) / 2))}…${text.slice(-Math.floor((most - 1) / 2))}` : text;
}

function limitTrace(line, points, scaled, text) {
  const raisesAt = (point) => (line.raises ?? []).filter((raise) => raise.point === point);
  const reasons = (point) => raisesAt(point).slice(-2).map((raise) => wrapped(`raised: ${raise.reason ?? "no reason recorded"}`));
  // A line needs two builds, so the limit of a single one is drawn as a dash.
  const isAlone = (at) => line.limits[at] != null && line.limits[at - 1] == null && line.limits[at + 1] == null;
  const isDash = (at) => isAlone(at) && !raisesAt(at).length;
  return {
    name: "limit", y: scaled(line.limits), mode: "lines+markers", hovertemplate: "%{text}",
    line: { color: themeColor("warn"), width: 1.5, dash: "dash", shape: "hv" },
    marker: {
      symbol: points.map((at) => (isDash(at) ? "line-ew" : "arrow-up")),
      size: points.map((at) => (isDash(at) || raisesAt(at).length ? 11 : 0)), opacity: 1,
      line: { width: points.map((at) => (isDash(at) ? 2 : 0)), color: themeColor("warn") },
    },
    text: points.map((at) => [text(line.limits[at]), ...reasons(at)].join("<br>")),
  };
}

function toolchainTrace({ toolchains, lines: [line] }, points, scaled) {
  return {
    name: "new toolchain", mode: "markers", cliponaxis: false, hovertemplate: "%{text}",
    y: scaled(line.values.map((value, at) => (at in toolchains ? value : null))),
    text: points.map((at) => `<br>${wrapped(toolchains[at] ?? "", 3)}`),
    marker: { symbol: "diamond-open", size: 13, color: themeColor("muted"), line: { width: 2 } },
  };
}

function tracesOf(chart, points, scale) {
  const scaled = (values) => points.map((at) => (values[at] === null ? null : values[at] / scale.bytes));
  const text = (value) => (value === null ? "" : plotText(exactFigure(value, chart.unit)));
  const traces = chart.lines.flatMap((line, n) => {
    const color = line.color ?? palette[n];
    const said = (at) => (chart.isChange ? `${signed(line.values[at], text(line.values[at]))}` : text(line.values[at]));
    const trace = { name: plotText(shortened(line.name, 22)), y: scaled(line.values), text: points.map(said), hovertemplate: "%{text}" };
    if (chart.stacked) {
      const fillpattern = { shape: patterns[n], bgcolor: color, fgcolor: themeColor("card"), size: 7, solidity: 0.12 };
      return [{ ...trace, stackgroup: "classes", mode: points.length < 2 ? "markers" : "lines", line: { width: 0, color }, fillcolor: color, fillpattern }];
    }
    const drawnPoints = trace.y.filter((value) => value !== null).length;
    const isDense = drawnPoints > 60;
    const marker = { symbol: Object.keys(symbols)[n], size: isDense || drawnPoints < 25 ? 7 : 4, maxdisplayed: isDense ? 6 : 0 };
    const mode = isDense && chart.lines.length === 1 ? "lines" : "lines+markers";
    const drawn = { ...trace, mode, connectgaps: true, cliponaxis: false, line: { color, width: 2 }, marker };
    return line.limits ? [drawn, limitTrace(line, points, scaled, text)] : [drawn];
  });
  return points.some((at) => at in (chart.toolchains ?? {})) ? [...traces, toolchainTrace(chart, points, scaled)] : traces;
}

// As many as have room: the ends, then tags, then builds at even distances.
function ticksOf(builds, width) {
  const last = builds.length - 1;
  const label = (at) => shortened(nameOf(builds[at]), 2 * MARGIN / LETTER);
  const room = (at) => (Math.max(label(at).length, builds[at].date.length) + 2) * LETTER;
  const most = Math.max(1, Math.min(last, Math.floor(width / room(last) / 1.2)));
  const even = Array.from({ length: most }, (_, n) => Math.round((n * last) / most));
  const tagged = builds.flatMap((build, at) => (build.tag ? [at] : [])).reverse();
  const ticks = [];
  for (const at of [last, 0, ...tagged, ...even]) {
    if (ticks.every((other) => (Math.abs(other - at) * width) / (last || 1) >= (room(at) + room(other)) / 2)) ticks.push(at);
  }
  return { ticks, texts: ticks.map((at) => `${plotText(label(at))}<br>${builds[at].estimated ? "" : builds[at].date}`), overhang: room(last) / 2 - LETTER };
}

function pointMarker({ point, from, to }) {
  const line = { color: themeColor("muted"), width: 1, dash: "dot" };
  return point < from || point > to ? [] : [{ type: "line", yref: "paper", y0: 0, y1: 1, x0: point - from, x1: point - from, layer: "below", line }];
}

// The data fills the chart, so the unit has to show small differences of large sizes.
function valueAxis(chart, points) {
  const values = chart.extent ?? chart.lines.flatMap((line) => points.map((at) => line.values[at])).filter((value) => value !== null);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0] ?? 0));
  const largest = Math.max(Math.abs(low), Math.abs(high));
  const span = high - low || largest / 10 || 1;
  const scale = chart.unit === "bytes" ? byteUnit(Math.min(largest, 50 * span)) : { name: chart.unit === "count" ? "" : chart.unit, bytes: 1 };
  const range = chart.stacked ? undefined : [low - span / 12, high + span / 12].map((value) => value / scale.bytes);
  const isWhole = (chart.unit === "count" || (chart.unit === "bytes" && scale.bytes === 1)) && span < 6;
  return {
    scale,
    yaxis: {
      automargin: true, fixedrange: true, range: isWhole && range ? [low - 1, high + 1] : range, dtick: isWhole ? 1 : undefined, nticks: 6,
      zeroline: Boolean(chart.isChange), zerolinecolor: themeColor("muted"), gridcolor: themeColor("line"),
      ticksuffix: plotText(` ${scale.name} `), tickformat: chart.isChange ? "+,.10~r" : ",.10~r",
    },
  };
}

function draw(node, chart, view) {
  const { series, from, to } = view;
  const builds = series.builds.slice(from, to + 1);
  const points = builds.map((_, at) => from + at);
  const { scale, yaxis } = valueAxis(chart, points);
  const traces = tracesOf(chart, points, scale);
  // Builds are evenly spaced. The hover's heading comes from the category, which has to be unique.
  const x = builds.map((build, at) => `${plotText(`${shortened(nameOf(build), 30)} · ${dateOf(build)}`)}${build.title ? `<br>${wrapped(build.title, 2)}` : ""}<span id="${at}"></span>`);
  const { ticks, texts, overhang } = ticksOf(builds, node.clientWidth - 2.5 * MARGIN);
  const edge = (to - from) / 50 || 1;
  Plotly.newPlot(node, traces.map((trace) => ({ ...trace, x })), {
    margin: { l: MARGIN, r: overhang, t: 8, b: 8 }, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: themeColor("muted"), family: "system-ui, sans-serif", size: 12 },
    hovermode: "x unified", hoverdistance: chart.known?.length < series.builds.length ? -1 : 100,
    dragmode: hasTouch ? false : "zoom",
    hoverlabel: { bgcolor: themeColor("card"), bordercolor: themeColor("line"), font: { color: themeColor("text") } },
    showlegend: traces.length > 1 && !chart.legend,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", itemclick: false, itemdoubleclick: false },
    shapes: pointMarker(view),
    xaxis: {
      type: "category", categoryarray: x, automargin: true, showgrid: false, tickangle: 0, ticks: "outside", ticklen: 4,
      tickcolor: themeColor("line"), linecolor: themeColor("line"),
      range: [-edge, to - from + edge], fixedrange: hasTouch, tickvals: ticks.map((at) => x[at]), ticktext: texts,
    },
    yaxis,
  }, { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false });
  // Later, as these replace the chart that Plotly is still working on.
  node.on("plotly_click", ({ points: [{ pointIndex }] }) => setTimeout(() => {
    const distance = (point) => Math.abs(point - from - pointIndex);
    const point = (chart.known ?? points).reduce((a, b) => (distance(b) < distance(a) ? b : a), from + pointIndex + series.builds.length);
    goAndShow({ ...linkTo(shown), by: "", ...chart.link, build: series.builds[point].id }, "build");
  }));
  node.on("plotly_relayout", (moved) => {
    if ("xaxis.range[0]" in moved) setTimeout(() => zoom(...[0, 1].map((end) => from + Math.round(moved[`xaxis.range[${end}]`]))));
  });
}

function stepByKey(event) {
  const target = { ArrowLeft: neighbour(shown, -1), ArrowRight: neighbour(shown, 1), Home: shown.from, End: shown.to };
  if (!Object.hasOwn(target, event.key) || event.altKey || event.metaKey) return;
  event.preventDefault();
  selectPoint(target[event.key]);
}

function showCharts(view, firstBox, otherBox) {
  const [first, owners] = [figureChart(view, view.track, view.metric), ownersChart(view)];
  const { level = [], moving = [] } = Object.groupBy(otherCharts(view), (chart) => (chart.level ? "level" : "moving"));
  const charts = [first, owners, ...moving].filter(Boolean);
  const nodes = charts.map((chart, at) => element("div", {
    id: chart === owners ? "owners" : `chart-${at}`, className: "chart", tabIndex: 0, role: "group", onkeydown: stepByKey,
    ariaLabel: `${chart.title}. The arrow keys choose a build.`,
  }));
  main.querySelectorAll(".chart").forEach((node) => Plotly.purge(node));
  const cards = charts.map(({ title, control, remark, legend }, at) => element("section", { className: "card" },
    element("div", { className: "heading" }, element("h2", {}, title), control), remark ? note(remark) : null, nodes[at], legend));
  firstBox.replaceChildren(...cards.splice(0, owners ? 2 : 1));
  const rows = level.map((chart) => element("tr", {}, element("td", { className: "words" }, chart.title), element("td", { className: "number" }, chart.level)));
  otherBox.replaceChildren(...cards, rows.length ? card(view.from < view.to ? "The same in all these builds" : "Other figures", element("table", {}, rows)) : "");
  charts.forEach((chart, at) => draw(nodes[at], chart, view));
}

function markPoint(view) {
  main.querySelectorAll(".chart").forEach((node) => Plotly.relayout(node, { shapes: pointMarker(view) }));
}
