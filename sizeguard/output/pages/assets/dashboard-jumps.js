// The largest jumps of the chosen figure, and the chosen build with its causes.

function reasonItem(reason, unit, ...parts) {
  return element("li", {},
    element("span", { className: "amount number", title: exactFigure(reason.delta, unit) }, (reason.mark ?? "") + amount(reason.delta, unit)),
    element("span", { className: "words" },
      reason.plain ? reason.name : element("code", {}, reason.name),
      element("span", { className: "muted small" }, reason.remark && ` (${reason.remark})`)),
    ...parts);
}

// A last row has what the others leave, so that the list adds up to `total`.
function reasonList(reasons, total, unit, partsOf = () => []) {
  const rest = total - reasons.reduce((sum, reason) => sum + reason.delta, 0);
  return element("ul", { className: "reasons" },
    reasons.map((reason) => reasonItem(reason, unit, ...partsOf(reason))),
    rest ? reasonItem({ name: "everything else", delta: rest, plain: true }, unit) : null);
}

function partsOf({ parts, installed, delta }) {
  if (!parts) return [];
  const label = installed === undefined ? null : note(`installed: ${amount(installed, "bytes")}, of which`);
  return [element("div", { className: "parts" }, label, reasonList(parts, installed ?? delta, "bytes"))];
}

// The parts are shown in the build's own card, which also has room for whole paths.
function briefly(reasons, view) {
  return reasons.slice(0, 2).map((reason) => ({ ...reason, name: view.track.name ? reason.name : fileName(reason.name) }));
}

function presence({ track }, point) {
  const sizes = track.lines.file_size.values;
  if (!point || (sizes[point] === null) === (sizes[point - 1] === null)) return "";
  return sizes[point] === null ? "gone" : "new";
}

function legend(reasons) {
  const isMarked = (reason) => reason.mark || reason.parts?.some(isMarked);
  return reasons.some(isMarked) ? element("p", { className: "muted small" }, data.legend) : null;
}

function largestJumps(view) {
  const { series, line } = view;
  const jumps = jumpsOf(view).slice(0, 5);
  const rows = jumps.map(({ point, delta, reasons }) => {
    const commit = series.commits[point];
    const warnings = series.warnings[point]?.length;
    return element("tr", { className: "choice", onclick: () => goAndShow({ ...linkTo(view), build: commit.label }, "build") },
      element("td", { className: "when" },
        element("button", { id: `jump-${point}`, className: "link", ariaPressed: point === view.point }, commit.label),
        note(dateOf(commit)),
        warnings ? element("div", { className: "warn small" }, count(warnings, "warning")) : null),
      element("td", { className: "number" },
        element("strong", { className: toneOf(delta), title: exactFigure(delta, line.unit) }, amount(delta, line.unit)),
        note(presence(view, point))),
      element("td", {},
        commit.title ? note(commit.title) : null,
        reasons.length ? reasonList(briefly(reasons, view), delta, line.unit) : null));
  });
  const none = view.from === view.to ? "There is only one build to show." : `The ${line.words} has not changed.`;
  return Object.assign(card(`Largest jumps in ${line.words}`,
    rows.length ? element("table", { className: "jumps" }, rows) : element("p", { className: "muted" }, none),
    legend(jumps.flatMap((jump) => jump.reasons.slice(0, 2).map(({ mark }) => ({ mark }))))), { id: "jumps" });
}

function buildFigure(view) {
  const { series, line, point } = view;
  const [value, step, state] = [line.values[point], line.steps[point], presence(view, point)];
  const before = point ? series.commits[point - 1].label : null;
  const isCompared = before && value !== null && line.values[point - 1] !== null;
  const moved = step
    ? [", ", element("strong", { className: toneOf(step.delta) }, amount(step.delta, line.unit)), ` since ${before}`]
    : [isCompared ? `, the same as in ${before}` : before ? "" : ", in the first build"];
  const size = value === null ? (state ? "the binary is gone" : "not recorded") : figure(value, line.unit);
  return element("p", {}, `${capital(line.words)}: ${size}`, ...moved, state === "new" ? " (a new binary)" : "");
}

function buildCauses({ series, line, metric, point }) {
  const step = line.steps[point];
  if (!step || metric.startsWith("measurements.")) return [];
  if (!step.reasons) return [note("The store does not tell the causes of this change.")];
  const shallow = "This build was not compared in full. For names, export it and the one before with "
    + "sizeguard history export --format snapshot --commit, and run sizeguard diff.";
  return [
    reasonList(step.reasons, step.delta, line.unit, partsOf),
    point in series.warnings ? legend(step.reasons) : element("p", { className: "muted small" }, shallow),
  ];
}

function chosenBuild(view) {
  const { series, line, point } = view;
  const commit = series.commits[point];
  const labels = series.commits.map((item) => item.label).reverse();
  const stepper = (id, text, ariaLabel, by) =>
    element("button", { id, ariaLabel, ariaDisabled: !series.commits[point + by], onclick: () => selectPoint(point + by) }, text);
  const raises = (line.raises ?? []).filter((raise) => raise.point === point);
  return element("section", { className: "card", id: "build" },
    element("div", { className: "heading" },
      element("h2", {}, "Build ", commit.url ? element("a", { href: commit.url }, commit.label) : commit.label),
      stepper("earlier", "‹", "Earlier build", -1),
      selector("point", "Build", labels.map((label) => [label, label]), commit.label,
        (label) => selectPoint(series.commits.findIndex((item) => item.label === label))),
      stepper("later", "›", "Later build", 1)),
    note([dateOf(commit), commit.title].filter(Boolean).join(" · ")),
    buildFigure(view),
    buildCauses(view),
    raises.map((raise) => element("p", { className: "small words" },
      `Limit raised, ${raiseText(raise, line.unit)}: ${raise.reason ?? "no reason recorded"}`)),
    (series.warnings[point] ?? []).map((text) => element("p", { className: "warn small words warning" }, capital(text))));
}
