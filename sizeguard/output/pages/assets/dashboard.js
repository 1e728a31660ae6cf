// The view, which lives in the URL, and the order of the page.

const lead = element("p", { id: "lead", ariaLive: "polite" });
const more = element("p", { id: "more" });
const missing = element("p", { id: "missing", className: "warn words", role: "status" });
const [upper, causesBox, firstCharts, jumpsBox, buildBox] = [1, 2, 3, 4, 5].map(() => element("div"));
const restOfCharts = element("div", { className: "grid" });
let shown = null; // the view on the page

// A figure that is over its limit, or else the platform that grew most for its size. If none grew,
// the one that shrank most.
function openingLink() {
  const over = standings.find((item) => item.used > 1 && !item.series.absence);
  const rank = (series) => {
    const net = netChange(series.tracks[0].lines.file_size);
    return [!series.absence, net.delta > 0, Math.abs(net.delta) / (net.old || 1)];
  };
  const [first] = [...trend.series].sort((a, b) => rank(b).map((value, at) => value - rank(a)[at]).find(Boolean) ?? 0);
  return over?.link ?? { platform: first.name };
}

// A lone binary and its artifact are one file, so the metric decides between them.
function trackOf({ lone, tracks }, { binary, metric = "file_size" }) {
  if (!lone) return tracks.find(({ name }) => name === binary) ?? tracks[0];
  const [whole, own] = tracks.map(({ lines }) => lines[metric]);
  return tracks[whole && (!own || (whole.limits && !own.limits)) ? 0 : 1];
}

// Whatever a link names that the data lacks gives way to a default, and is listed in `lacking`.
function viewOf(link) {
  const series = trend.series.find(({ name }) => name === link.platform);
  if (!series) return { ...viewOf(openingLink()), lacking: link.platform ? [`platform ${link.platform}`] : [] };
  const track = trackOf(series, link);
  const metric = Object.hasOwn(track.lines, link.metric) && track.lines[link.metric].offered ? link.metric : "file_size";
  const placeOf = (id) => [(build) => [build.id, build.label, build.tag].includes(id), (build) => id.length > 12 && id.startsWith(build.id) && build.id.length === 12]
    .map((fits) => series.builds.findIndex(fits)).find((place) => place >= 0);
  const pointOf = (id, otherwise) => (id ? placeOf(id) : undefined) ?? otherwise;
  const [from, to] = [pointOf(link.from, 0), pointOf(link.to, series.builds.length - 1)].sort((a, b) => a - b);
  const view = {
    series, track, metric, line: track.lines[metric], from, to, build: link.build,
    by: link.by === "class" && metric === "file_size" && track.name ? "class" : null,
    owners: ["change", "size"].find((mode) => mode === link.owners),
  };
  const lacking = [
    link.binary && !series.lone && link.binary !== track.name && `binary ${link.binary}`,
    link.metric && link.metric !== metric && `figure ${link.metric}`,
    ...[link.from, link.to, link.build].map((id) => id && placeOf(id) === undefined && `build ${id}`),
  ].filter(Boolean);
  return { ...view, lacking, point: pointOf(link.build, (leadingJump(view) ?? jumpsOf(view).lasting[0])?.end ?? netChange(view.line, from, to)?.last ?? to) };
}

// Without the build, which then follows the figure.
function linkTo({ series: { name, builds }, track, metric, from, to, by, owners }) {
  return {
    platform: name, binary: track.name, metric,
    from: from ? builds[from].id : "", to: to < builds.length - 1 ? builds[to].id : "", by, owners,
  };
}

function go(link) {
  urlView.push(link);
  show(link);
}

// Scrolls no further than it must, so that what was pressed stays in sight if it can.
function reveal(id) {
  const { top, height } = document.getElementById(id).getBoundingClientRect();
  const wanted = Math.min(height, 320, innerHeight * 0.6);
  if (top < 0) scrollBy(0, top - 14);
  else if (top + wanted > innerHeight) scrollBy(0, top + wanted - innerHeight);
}

function goAndShow(link, id) {
  go(link);
  reveal(id);
}

function selectPoint(point) {
  const build = shown.series.builds[point];
  if (build) go({ ...linkTo(shown), build: build.id });
}

function zoom(from, to) {
  const last = shown.series.builds.length - 1;
  const start = Math.max(0, Math.min(from, last - 1));
  const link = linkTo({ ...shown, from: start, to: Math.min(last, Math.max(to, start + 1)) });
  urlView.push(link);
  show(link, true);
}

function choices(view) {
  const { series, track } = view;
  const link = linkTo(view);
  // Another binary need not have the figure.
  const figureOf = (name) => (series.tracks.find((other) => other.name === name).lines[view.metric]?.offered ? view.metric : "file_size");
  const choose = (key, value) => goAndShow({ ...link, ...(key === "binary" && { metric: figureOf(value) }), [key]: value }, "causes");
  const choice = (key, label, options, chosen = link[key]) => (options.length < 2 ? null : element("label", { className: "muted" },
    element("span", {}, label), selector(key, label, options, chosen, (value) => choose(key, value))));
  const binaries = series.tracks.map((other) =>
    [other.name, !other.name ? "All files" : isAbsent(other, series.builds.length - 1) ? `${other.name} (gone)` : other.name]);
  // A lone binary has the figures of its artifact too.
  const metrics = new Map(allLines
    .filter((item) => item.track === track || (series.lone && item.series === series && item.metric !== "installed_size"))
    .map(({ metric, line }) => [metric, capital(line.words)]));
  const isNarrowed = link.from || link.to;
  return element("div", { className: "choices" },
    series.lone ? null : choice("binary", "Binary", binaries),
    choice("metric", "Figure", [...metrics]),
    series.builds.length > 2 ? [
      choice("from", "From", menuOf(series), series.builds[view.from].id),
      choice("to", "To", menuOf(series), series.builds[view.to].id),
    ] : null,
    isNarrowed ? element("button", { id: "whole", className: "link", onclick: () => goAndShow({ ...link, from: "", to: "" }, "causes") }, "All builds") : null);
}

function show(link, redraws = false) {
  const before = shown;
  const focused = document.activeElement.id;
  shown = viewOf(link);
  const differs = (...keys) => keys.some((key) => before?.[key] !== shown[key]);
  missing.textContent = shown.lacking.length ? `The link names ${shown.lacking.join(" and ")}, which this page does not have. It shows ${subjectOf(shown)} instead.` : "";
  // A list keeps the rows that were opened while only the build changes.
  if (differs("line", "from", "to", "by", "owners")) {
    lead.replaceChildren(...sentence(shown));
    more.replaceChildren(...sequel(shown));
    upper.replaceChildren(platforms(shown), choices(shown));
    causesBox.replaceChildren(rangeCauses(shown));
  }
  jumpsBox.replaceChildren(largestJumps(shown));
  buildBox.replaceChildren(chosenBuild(shown));
  if (redraws || differs("line", "from", "to", "owners")) showCharts(shown, firstCharts, restOfCharts);
  else markPoint(shown);
  document.getElementById(focused)?.focus({ preventScroll: true });
}

async function start() {
  await loadTrend();
  const builds = new Set(trend.builds.map(({ id }) => id)).size;
  main.append(
    element("header", {},
      element("h1", {}, document.title),
      element("span", { className: "muted" }, `${count(trend.series.length, "platform")}, ${count(builds, "build")}`)),
    missing, lead, more,
    ...trend.problems.map((text) => element("p", { className: "warn words" }, `Left out: ${text}`)),
    upper,
    element("div", { className: "answer" }, element("div", {}, causesBox, jumpsBox), element("div", {}, firstCharts, buildBox)),
    element("div", { className: "grid" }, nearestLimits(), raisedLimits()),
    restOfCharts,
    element("p", { id: "other-lines", className: "muted small" }, trend.other_lines));
  show(urlView.read());
  urlView.onChange(show);
  const redraw = () => showCharts(shown, firstCharts, restOfCharts);
  darkMode.addEventListener("change", redraw);
  // How many labels have room depends on the width. A phone's bars change the height as it scrolls.
  let width = main.clientWidth;
  new ResizeObserver(() => {
    if (width !== main.clientWidth) requestAnimationFrame(redraw);
    width = main.clientWidth;
  }).observe(main);
}

start();
