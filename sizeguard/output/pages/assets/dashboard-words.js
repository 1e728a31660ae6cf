// Figures and builds in words, and the small parts that every card uses.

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

// A folder keeps its path, as `*` or `tests/` alone would not tell which.
function fileName(path) {
  return /\/\*?$/.test(path) ? path : path.split("/").pop();
}

function className(metric) {
  return metric.slice("classes.".length).replace("_", " ");
}

function subjectOf({ series, track }) {
  return track.name && !series.lone ? `${fileName(track.name)} in ${series.name}` : series.name;
}

function nameOf(build) {
  return build.tag ?? build.label;
}

function dateOf(build) {
  return build.estimated ? `${build.date} (estimated)` : build.date;
}

function menuOf({ builds }) {
  const text = (build) => [nameOf(build), dateOf(build), build.title?.slice(0, 60)].filter(Boolean).join(" · ");
  return builds.map((build) => [build.id, text(build)]).reverse();
}

// Every second text is a name from the build.
function withNames(texts = []) {
  return texts.map((text, at) => (at % 2 ? element("code", {}, text) : text));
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

// `options` are pairs of a value and its text.
function selector(id, ariaLabel, options, chosen, choose) {
  return element("select", { id, ariaLabel, onchange: (event) => choose(event.target.value) },
    options.map(([value, text]) => element("option", { value, selected: value === chosen }, text)));
}

function switcher(key, options, chosen) {
  return element("span", { className: "switch", role: "group" }, options.map(([value, text]) => element("button", {
    id: `${key}-${value}`, ariaPressed: value === chosen, onclick: () => go({ ...linkTo(shown), build: shown.build, [key]: value }),
  }, text)));
}
