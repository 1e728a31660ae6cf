// The view, which lives in the URL, and the order of the page.

const lead = element("p", { id: "lead", ariaLive: "polite" });
const [upper, jumpsBox, firstChart, buildBox] = [1, 2, 3, 4].map(() => element("div"));
const otherCharts = element("div", { className: "grid" });
let shown = null; // the view on the page

// A figure that is over its limit, or else the platform that moved most for its size.
function openingLink() {
  const over = standings.find((item) => item.used > 1 && !item.series.absence);
  const moved = (series) => {
    const net = netChange(series.tracks[0].lines.file_size);
    return Math.abs(net.delta) / (net.old || 1);
  };
  const [first] = [...data.series].sort((a, b) => !b.absence - !a.absence || moved(b) - moved(a));
  return over?.link ?? { platform: first.name };
}

// A lone binary and its artifact are one file, so the metric decides between them.
function trackOf({ lone, tracks }, { binary, metric }) {
  if (!lone) return tracks.find(({ name }) => name === binary) ?? tracks[0];
  const [whole, own] = tracks.map(({ lines }) => lines[metric]);
  return tracks[whole && (!own || (whole.limits && !own.limits)) ? 0 : 1];
}

// Whatever a link names that the data lacks gives way to a default.
function viewOf(link) {
  const series = data.series.find(({ name }) => name === link.platform);
  if (!series) return viewOf(openingLink());
  const track = trackOf(series, link);
  const metric = track.lines[link.metric]?.steps ? link.metric : "file_size";
  const pointOf = (label, otherwise) => {
    const point = series.commits.findIndex((commit) => commit.label === label);
    return point < 0 ? otherwise : point;
  };
  const [from, to] = [pointOf(link.from, 0), pointOf(link.to, series.commits.length - 1)].sort((a, b) => a - b);
  const view = { series, track, metric, line: track.lines[metric], from, to };
  return { ...view, point: pointOf(link.build, leadingJump(view)?.point ?? to) };
}

// Without the build, which then follows the figure.
function linkTo({ series: { name, commits }, track, metric, from, to }) {
  return {
    platform: name, binary: track.name, metric,
    from: from ? commits[from].label : "", to: to < commits.length - 1 ? commits[to].label : "",
  };
}

function go(link) {
  urlView.push(link);
  show(link);
}

function reveal(id) {
  const node = document.getElementById(id);
  const { top } = node.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 120) node.scrollIntoView({ block: "nearest" });
}

function goAndShow(link, id) {
  go(link);
  reveal(id);
}

function selectPoint(point) {
  const commit = shown.series.commits[point];
  if (commit) go({ ...linkTo(shown), build: commit.label });
}

function zoom(from, to) {
  const last = shown.series.commits.length - 1;
  const start = Math.max(0, Math.min(from, last - 1));
  const link = linkTo({ ...shown, from: start, to: Math.min(last, Math.max(to, start + 1)) });
  urlView.push(link);
  show(link, true);
}

// `options` are pairs of a value and its text.
function selector(id, ariaLabel, options, chosen, choose) {
  return element("select", { id, ariaLabel, onchange: (event) => choose(event.target.value) },
    options.map(([value, text]) => element("option", { value, selected: value === chosen }, text)));
}

function choices(view) {
  const { series, track } = view;
  const link = linkTo(view);
  const choice = (key, label, options, chosen = link[key]) => (options.length < 2 ? null : element("label", { className: "muted" },
    label, selector(key, label, options, chosen, (value) => go({ ...link, [key]: value }))));
  const binaries = series.tracks.map(({ name, lines }) =>
    [name, !name ? "All files" : lines.file_size.values.at(-1) === null ? `${name} (gone)` : name]);
  // A lone binary has the figures of its artifact too.
  const metrics = new Map(allLines
    .filter((item) => item.track === track || (series.lone && item.series === series && item.metric !== "installed_size"))
    .map(({ metric, line }) => [metric, capital(line.words)]));
  const builds = series.commits.map(({ label }) => [label, label]);
  return element("div", { className: "choices" },
    series.lone ? null : choice("binary", "Binary", binaries),
    choice("metric", "Metric", [...metrics]),
    builds.length > 2 ? [
      choice("from", "From", builds, builds[view.from][0]),
      choice("to", "To", builds, builds[view.to][0]),
    ] : null);
}

function show(link, redraws = false) {
  const before = shown;
  const focused = document.activeElement.id;
  shown = viewOf(link);
  lead.replaceChildren(...sentence(shown));
  upper.replaceChildren(platforms(shown), choices(shown));
  jumpsBox.replaceChildren(largestJumps(shown));
  buildBox.replaceChildren(chosenBuild(shown));
  if (redraws || ["line", "from", "to"].some((key) => before?.[key] !== shown[key])) showCharts(shown, firstChart, otherCharts);
  else markPoint(shown.point);
  document.getElementById(focused)?.focus({ preventScroll: true });
}

main.append(
  element("header", {},
    element("h1", {}, document.title),
    element("span", { className: "muted" }, `${count(data.series.length, "platform")}, ${count(data.commit_count, "build")}`)),
  lead,
  ...data.problems.map((text) => element("p", { className: "warn words" }, `Left out: ${text}`)),
  upper,
  element("div", { className: "grid answer" },
    element("div", {}, jumpsBox, nearestLimits()),
    element("div", {}, firstChart, buildBox)),
  raisedLimits() ?? "",
  otherCharts);
show(urlView.read());
urlView.onChange(show);
darkMode.addEventListener("change", () => showCharts(shown, firstChart, otherCharts));
