// The charts of the chosen platform and binary. The chosen figure comes first.

// Okabe and Ito's colours, which stay distinct with colour blindness. Lines differ in symbol too.
const palette = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999"];
const symbols = ["circle", "square", "triangle-up", "cross", "x", "star", "hexagon"];
const patterns = ["", "/", ".", "\\", "x", "-", "|"];
// Plotly takes a drag for zooming, and a finger needs it for scrolling.
const hasTouch = matchMedia("(any-pointer: coarse)").matches;

// A chart is a title, a track, and the metrics of that track to draw.
function chartsOf({ series, track, metric }) {
  const [whole, largest] = series.tracks;
  const binary = track.name ? track : largest;
  const charts = [];
  const add = (owner, metrics, title, stacked = false) => {
    const name = owner.name && !series.lone ? ` of ${fileName(owner.name)}` : "";
    if (metrics.length) charts.push({ title: capital(title) + name, track: owner, metrics, stacked });
  };
  add(track, [metric], track.lines[metric].words);
  for (const owner of new Set([track, whole, binary].filter(Boolean))) {
    const isCopy = (name) => series.lone && !owner.name && /^(file|installed)_size$/.test(name) && !owner.lines[name].limits;
    const others = Object.keys(owner.lines).filter((name) => !(owner === track && name === metric) && !isCopy(name));
    const buckets = others.filter((name) => /^buckets\..*\.bytes$/.test(name));
    const classes = Object.keys(owner.lines).filter((name) => name.startsWith("classes."));
    for (const name of others) {
      if (owner.lines[name].steps && !buckets.includes(name)) add(owner, [name], owner.lines[name].words);
    }
    add(owner, classes, "classes", true);
    add(owner, buckets, "buckets");
  }
  return charts;
}

function linesOf({ track, metrics, stacked }) {
  const shortName = (metric) => metric.match(/^(?:classes\.(.*)|buckets\.(.*)\.bytes)$/)?.slice(1).join("");
  const lines = metrics.map((metric) => ({ ...track.lines[metric], name: shortName(metric) ?? track.lines[metric].words }));
  if (!stacked) return lines;
  const weight = (line) => line.values.reduce((sum, value) => sum + value, 0);
  lines.sort((a, b) => weight(b) - weight(a));
  const rest = lines.splice(palette.length - 2);
  const values = lines[0].values.map((value, at) => (value === null ? null : rest.reduce((sum, line) => sum + line.values[at], 0)));
  return rest.length ? [...lines, { name: "the rest", values }] : lines;
}

// Plotly never wraps a tooltip. The cards have the whole text.
function wrapped(text, most = 4) {
  const rows = text.match(/\S.{0,29}(?=\s|$)|\S{30}/g) ?? [];
  return [...rows.slice(0, most), ...(rows.length > most ? ["…"] : [])].map(plotText).join("<br>");
}

function limitTrace(line, scaled, text, color) {
  const raisesAt = (point) => (line.raises ?? []).filter((raise) => raise.point === point);
  const reasons = (point) => raisesAt(point).slice(-2).map((raise) => wrapped(`raised: ${raise.reason ?? "no reason recorded"}`));
  return {
    name: plotText(line.name.length > 12 ? "limit" : `${line.name} limit`), y: scaled(line.limits), mode: "lines+markers",
    line: { color, width: 1.5, dash: "dash", shape: "hv" },
    marker: { symbol: "arrow-up", size: line.limits.map((_, at) => (raisesAt(at).length ? 11 : 0)), opacity: 1, line: { width: 0 } },
    text: line.limits.map((limit, at) => [text(limit), ...reasons(at)].join("<br>")),
    hovertemplate: "%{text}",
  };
}

function toolchainTrace({ toolchains }, commits) {
  return {
    name: "new toolchain", mode: "markers", cliponaxis: false, hovertemplate: "%{text}",
    y: commits.map((_, at) => (at in toolchains ? 0 : null)),
    text: commits.map((_, at) => `<br>${wrapped(toolchains[at] ?? "", 3)}`),
    marker: { symbol: "diamond", size: 9, color: themeColor("muted") },
  };
}

function tracesOf(chart, lines, unit, scale, commits) {
  const scaled = (values) => values.map((value) => (value === null ? null : value / scale.bytes));
  const text = (value) => (value === null ? "" : plotText(exactFigure(value, unit)));
  const traces = lines.flatMap((line, n) => {
    const color = n || chart.stacked ? palette[n % palette.length] : themeColor("accent");
    const name = plotText(line.name.length > 20 ? `${line.name.slice(0, 19)}…` : line.name);
    const trace = { name, y: scaled(line.values), text: line.values.map(text), hovertemplate: "%{text}" };
    if (chart.stacked) {
      const fillpattern = { shape: patterns[n], bgcolor: color, fgcolor: themeColor("card"), size: 7, solidity: 0.12 };
      const mode = commits.length < 2 ? "markers" : "lines";
      return [{ ...trace, stackgroup: "classes", mode, line: { width: 0, color }, fillcolor: color, fillpattern }];
    }
    const marker = { symbol: symbols[n % symbols.length], size: 7, maxdisplayed: commits.length <= 40 ? 0 : 12 };
    const isDense = lines.length === 1 && line.values.filter((value) => value !== null).length > 40;
    const drawn = { ...trace, mode: isDense ? "lines" : "lines+markers", line: { color, width: 2 }, marker };
    return line.limits ? [drawn, limitTrace(line, scaled, text, lines.length > 1 ? color : themeColor("warn"))] : [drawn];
  });
  const hasToolchains = chart.metrics[0] === "file_size" && Object.keys(chart.track.toolchains).length;
  return hasToolchains ? [...traces, toolchainTrace(chart.track, commits)] : traces;
}

function pointMarker(point) {
  const line = { color: themeColor("muted"), width: 1, dash: "dot" };
  return [{ type: "line", yref: "paper", y0: 0, y1: 1, x0: point, x1: point, layer: "below", line }];
}

function draw(node, chart, { series: { commits }, from, to, point }) {
  const lines = linesOf(chart);
  const { unit } = lines[0];
  const largest = lines.flatMap((line) => line.values).reduce((a, b) => Math.max(a, b), 0);
  const scale = unit === "bytes" ? byteUnit(largest) : { name: unit === "count" ? "" : unit, bytes: 1 };
  const traces = tracesOf(chart, lines, unit, scale, commits);
  // Builds are evenly spaced. The hover's heading comes from the category, the axis from the label.
  const x = commits.map((commit) => plotText(`${commit.label} · ${dateOf(commit)}`));
  const step = Math.ceil((to - from + 1) / Math.max(2, Math.floor(node.clientWidth / 80)));
  const ticks = commits.map((_, at) => at).filter((at) => (to - at) % step === 0);
  const edge = Math.min(0.45, (to - from) / 25 || 1);
  Plotly.newPlot(node, traces.map((trace) => ({ ...trace, x })), {
    margin: { l: 8, r: 24, t: 8, b: 8 }, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: themeColor("muted"), family: "system-ui, sans-serif", size: 12 },
    hovermode: "x unified",
    dragmode: hasTouch ? false : "zoom",
    hoverlabel: { bgcolor: themeColor("card"), bordercolor: themeColor("line"), font: { color: themeColor("text") } },
    showlegend: traces.length > 1 || chart.title.startsWith("Buckets"),
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", itemclick: false, itemdoubleclick: false },
    shapes: pointMarker(point),
    xaxis: {
      type: "category", automargin: true, showgrid: false, tickangle: 0, ticklabelstandoff: 6, linecolor: themeColor("line"),
      range: [from - edge, to + edge], fixedrange: hasTouch,
      tickvals: ticks.map((at) => x[at]), ticktext: ticks.map((at) => plotText(commits[at].label)),
    },
    yaxis: {
      automargin: true, fixedrange: true, rangemode: "tozero", zeroline: false, gridcolor: themeColor("line"),
      ticksuffix: plotText(` ${scale.name} `), tickformat: ",~g", dtick: unit === "count" && largest < 6 ? 1 : undefined,
    },
  }, { ...plotOptions, doubleClick: false, showTips: false, showAxisDragHandles: false });
  // Later, as these replace the chart that Plotly is still working on.
  node.on("plotly_click", ({ points }) => setTimeout(() => {
    selectPoint(points[0].pointIndex);
    reveal("build");
  }));
  node.on("plotly_relayout", (moved) => {
    if ("xaxis.range[0]" in moved) setTimeout(() => zoom(Math.round(moved["xaxis.range[0]"]), Math.round(moved["xaxis.range[1]"])));
  });
}

function stepByKey(event) {
  const { point, from, to } = shown;
  const target = { ArrowLeft: point - 1, ArrowRight: point + 1, Home: from, End: to }[event.key];
  if (target === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  selectPoint(target);
}

function showCharts(view, firstBox, otherBox) {
  const charts = chartsOf(view);
  const nodes = charts.map(({ title }, at) => element("div", {
    id: `chart-${at}`, className: "chart", tabIndex: 0, role: "group", onkeydown: stepByKey,
    ariaLabel: `${title}. The arrow keys choose a build.`,
  }));
  main.querySelectorAll(".chart").forEach((node) => Plotly.purge(node));
  const [first, ...others] = charts.map((chart, at) => card(chart.title, nodes[at]));
  firstBox.replaceChildren(first);
  otherBox.replaceChildren(...others);
  charts.forEach((chart, at) => draw(nodes[at], chart, view));
}

function markPoint(point) {
  main.querySelectorAll(".chart").forEach((node) => Plotly.relayout(node, { shapes: pointMarker(point) }));
}
