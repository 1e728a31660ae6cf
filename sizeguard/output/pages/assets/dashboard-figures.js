// Figures in words, and what every part of the page asks of the data.

function figure(value, unit) {
  if (unit === "bytes") return shortSize(value);
  return unit === "count" ? exact(value) : `${exact(value)} ${unit}`;
}

function exactFigure(value, unit) {
  return unit === "bytes" ? `${exact(value)} bytes` : figure(value, unit);
}

function amount(delta, unit) {
  return signed(delta, figure(delta, unit));
}

function share(part, whole) {
  const percent = (100 * part) / Math.abs(whole);
  return `${percent.toFixed(Math.abs(percent) < 0.095 ? 2 : 1)}%`;
}

function count(number, noun) {
  return `${exact(number)} ${noun}${number === 1 ? "" : "s"}`;
}

function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function fileName(path) {
  return path.endsWith("/") ? path : path.split("/").pop();
}

function dateOf(commit) {
  return commit.estimated ? `${commit.date} (estimated)` : commit.date;
}

function toneOf(delta) {
  return delta > 0 ? "bad" : delta < 0 ? "good" : "muted";
}

function card(title, ...content) {
  return element("section", { className: "card" }, element("h2", {}, title), ...content);
}

function note(...content) {
  return element("div", { className: "muted small" }, ...content);
}

// The first and last points in a range that have a value, and the change between them.
function netChange(line, from = 0, to = line.values.length - 1) {
  const isShown = (value, at) => value !== null && at >= from && at <= to;
  const [first, last] = [line.values.findIndex(isShown), line.values.findLastIndex(isShown)];
  if (first < 0) return null;
  const [old, value] = [line.values[first], line.values[last]];
  return { first, last, old, value, delta: value - old };
}

// The steps within the range of the view, the largest first.
function jumpsOf({ line, from, to }) {
  return Object.entries(line.steps)
    .map(([point, step]) => ({ reasons: [], ...step, point: Number(point) }))
    .filter(({ point }) => point > from && point <= to)
    .sort((a, b) => Math.abs(b.delta) - Math.abs(a.delta) || b.point - a.point);
}

// The jump that did most for the net change.
function leadingJump(view) {
  const net = netChange(view.line, view.from, view.to);
  const within = jumpsOf(view).filter(({ point }) => net && point > net.first && point <= net.last);
  return within.find((jump) => jump.delta * net.delta > 0) ?? within[0];
}

// Every line that can be chosen, with the link that chooses it.
const allLines = data.series.flatMap((series) => series.tracks.flatMap((track) =>
  Object.entries(track.lines).filter(([, line]) => line.steps).map(([metric, line]) =>
    ({ series, track, metric, line, link: { platform: series.name, binary: track.name, metric } }))));

// The limits in force at the latest build, the fullest first.
const standings = allLines
  .map((item) => ({ ...item, value: item.line.values.at(-1), limit: item.line.limits?.at(-1) ?? null }))
  .filter(({ value, limit }) => value !== null && limit !== null)
  .map((item) => ({ ...item, used: item.value === item.limit ? 1 : item.value / item.limit }))
  .sort((a, b) => b.used - a.used);

function subjectOf({ series, track }) {
  return track.name && !series.lone ? `${fileName(track.name)} in ${series.name}` : series.name;
}
