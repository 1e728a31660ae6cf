// The largest jumps of the chosen figure, and the chosen build with its causes.

function presence({ track }, point) {
  if (!point || isAbsent(track, point) === isAbsent(track, point - 1)) return "";
  return isAbsent(track, point) ? "gone" : "new";
}

// A file grows by whole pages. Padding then takes the step, but what grew since the last one caused it.
function filler(view, { start, end, delta }) {
  const since = (from) => explain({ ...view, by: null }, from, end).reasons;
  if (delta <= 0 || !leadingPath(since(start), delta).some(isPadding)) return null;
  const from = view.line.values.findLastIndex((value, at) => at < start && value !== view.line.values[start]) + 1;
  const withoutPadding = (reasons) => reasons.filter((reason) => !isPadding(reason)).map((reason) => ({ ...reason, parts: withoutPadding(reason.parts ?? []) }));
  const path = leadingPath(withoutPadding(since(from)), 0);
  return path[0]?.delta > 0 ? ["A new page, after ", ...pathWords(path), ` grew over ${count(end - from, "build")}`] : null;
}

// The build's own card has the whole list, and room for whole paths.
function pathWords(path) {
  // A scope repeats the name of its owner.
  const steps = path.filter((reason, at) => !isPacking(reason) && (reason.origin || !path[at + 1]?.name.startsWith(`${reason.name}::`)));
  return steps.flatMap((reason, at) => [at ? " › " : "", reason.mark ?? "", ...reasonWords(reason, true)]);
}

function briefly(view, jump) {
  if (view.metric.startsWith("measurements.")) return null;
  const { reasons } = explain(view, jump.start, jump.end);
  const path = leadingPath(reasons, jump.delta);
  return element("div", { className: "words path" }, filler(view, jump) ?? pathWords(path.length ? path : reasons.slice(0, 1)));
}

function jumpRow(view, jump) {
  const { series, line } = view;
  const build = series.builds[jump.end];
  const warnings = series.warnings[`${jump.start}-${jump.end}`]?.length;
  const undoer = series.builds[jump.undoneBy];
  return element("tr", { className: `choice ${undoer ? "undone" : "jump"}`, onclick: () => goAndShow({ ...linkTo(view), build: build.id }, "build") },
    element("td", { className: "when" },
      element("button", { id: `jump-${jump.end}`, className: "link", ariaPressed: jump.end === view.point }, nameOf(build)),
      note(dateOf(build))),
    element("td", { className: "number" },
      element("strong", { className: undoer ? "muted" : toneOf(jump.delta), title: exactFigure(jump.delta, line.unit) }, amount(jump.delta, line.unit)),
      note(presence(view, jump.end))),
    element("td", {},
      build.title ? element("div", { className: "words" }, build.title) : null,
      undoer ? note(`Undone in ${nameOf(undoer)}`) : briefly(view, jump),
      warnings && !undoer ? element("div", { className: "warn small" }, count(warnings, "warning")) : null));
}

function largestJumps(view) {
  const { lasting, undone } = jumpsOf(view);
  const listed = lasting.slice(0, trend.jumps);
  const passing = undone.filter(({ delta }) => Math.abs(delta) > Math.abs(listed[0]?.delta ?? 0) / 2).slice(0, 2);
  const rows = [...listed, ...passing].map((jump) => jumpRow(view, jump));
  const net = netChange(view.line, view.from, view.to);
  const none = net && net.first < net.last ? `The ${view.line.words} has not changed.` : "There are no two builds to compare.";
  return Object.assign(card(`Largest jumps in ${view.line.words}`,
    rows.length ? element("table", { className: "jumps" }, rows) : element("p", { className: "muted" }, none)), { id: "jumps" });
}

function buildFigure(view, before) {
  const { series, line, point } = view;
  const [value, state] = [line.values[point], presence(view, point)];
  const size = value === null ? (isAbsent(view.track, point) ? `the binary is ${state || "absent"}` : "not recorded") : figure(value, line.unit);
  const words = `${capital(line.words)}: ${size}`;
  if (before === undefined) return element("p", {}, words, value === null ? "" : `, in the first build${point ? " that has it" : ""}`);
  const [{ delta }, since] = [stepBetween(line, before, point), nameOf(series.builds[before])];
  const moved = delta
    ? [", ", element("strong", { className: toneOf(delta), title: exactFigure(delta, line.unit) }, amount(delta, line.unit)), ` since ${since}`]
    : [value === null ? "" : `, the same as in ${since}`];
  return element("p", {}, words, ...moved, state === "new" ? " (a new binary)" : "");
}

// The nearest point before or after this one that has the figure.
function neighbour(view, by) {
  const points = knownPoints(view);
  return by < 0 ? points.findLast((at) => at < view.point) : points.find((at) => at > view.point);
}

function chosenBuild(view) {
  const { series, line, point } = view;
  const build = series.builds[point];
  const before = knownPoints(view).includes(point) ? neighbour(view, -1) : undefined;
  const stepper = (id, text, ariaLabel, by) =>
    element("button", { id, ariaLabel, ariaDisabled: neighbour(view, by) === undefined, onclick: () => selectPoint(neighbour(view, by)) }, text);
  const raises = (line.raises ?? []).filter((raise) => raise.point === point);
  const undoer = series.builds[line.undone?.[point]];
  const filled = before !== undefined && filler(view, stepBetween(line, before, point));
  return element("section", { className: "card", id: "build" },
    element("div", { className: "heading" },
      element("h2", {}, "Build ", build.url ? element("a", { href: build.url }, nameOf(build)) : nameOf(build)),
      element("span", { className: "steppers" },
        stepper("earlier", "‹", "Earlier build", -1),
        selector("point", "Build", menuOf(series), build.id, (id) => selectPoint(series.builds.findIndex((item) => item.id === id))),
        stepper("later", "›", "Later build", 1))),
    note([build.tag && build.label, dateOf(build), build.title].filter(Boolean).join(" · ")),
    buildFigure(view, before),
    undoer ? element("p", { className: "muted small" }, `This was undone in ${nameOf(undoer)}.`) : null,
    filled ? element("p", { className: "words path" }, filled, ".") : null,
    before === undefined ? null : causesBetween(view, before, point),
    raises.map((raise) => element("p", { className: "small words" },
      `Limit raised, ${raiseText(raise, line.unit)}: ${raise.reason ?? "no reason recorded"}`)));
}
