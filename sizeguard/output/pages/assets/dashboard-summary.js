// The opening sentence, the table of platforms, and the limits with their raises.

function sentence(view) {
  const { series, line } = view;
  const net = netChange(line, view.from, view.to);
  const subject = ["The ", line.words, " of ", element("strong", {}, subjectOf(view))];
  if (!net) return [...subject, " is not recorded in these builds."];
  const [first, last, next] = [net.first, net.last, net.last + 1].map((point) => series.builds[point] && nameOf(series.builds[point]));
  const value = figure(net.value, line.unit);
  if (isAbsent(view.track, view.to)) return [subject.at(-1), ` is gone since ${next}. Its ${line.words} was ${value} in ${last}.`];
  const limit = line.limits?.[net.last] ?? Infinity;
  const excess = net.value > limit ? [" It is ", element("strong", { className: "bad" }, `${figure(net.value - limit, line.unit)} over its limit`), "."] : [];
  if (net.first === net.last) return [...subject, ` is ${value} in ${last}, the only build.`, ...excess];
  if (!net.delta) return [...subject, ` is ${value} in ${last}, the same as in ${first}.`, ...excess];
  const size = figure(Math.abs(net.delta), line.unit) + (net.old ? ` (${share(Math.abs(net.delta), net.old)})` : "");
  const moved = element("strong", { className: toneOf(net.delta) }, `${net.delta > 0 ? "grew" : "shrank"} by ${size}`);
  return [...subject, " ", moved, ` from ${first} to ${last}`, ...withNames(toldCause(view, net).why), ".", ...excess];
}

// A range that was compared in full has the words of a diff.
function toldCause(view, { first, last, delta }) {
  if (view.metric.startsWith("measurements.")) return { path: [] };
  const { reasons, why, isStored } = explain({ ...view, by: null }, first, last);
  const path = leadingPath(reasons, delta).filter((reason) => !isPacking(reason));
  const [file, owner] = [path.findLast((reason) => reason.file), path.find((reason) => !reason.file)];
  const leader = owner ?? file;
  if (!isStored || !leader) return { path, why };
  const isInstalled = owner && view.line.words === "download size";
  const size = ` (${amount(leader.delta, view.line.unit)}${isInstalled ? " installed" : ""})`;
  const called = leader.plain ? [`, led by ${leader.name}${size}`] : [`, led by ${leader.mark ?? ""}`, leader.file ? fileName(leader.name) : leader.name, size];
  return { path, why: owner && file ? [...called.slice(0, -1), `${called.at(-1)} in `, fileName(file.name)] : called };
}

// What the sentence leaves out: the scope within its owner, and whether it was a jump or a creep.
function sequel(view) {
  const net = netChange(view.line, view.from, view.to);
  if (!net?.delta || isAbsent(view.track, view.to)) return [];
  const { path, why } = toldCause(view, net);
  const [owner, ...scopes] = path.filter(({ file }) => !file);
  const told = owner && why?.includes(owner.name) && [owner, ...scopes].findLast((reason) => reason !== owner || reason.origin);
  const subject = told === owner ? "That is " : `Of that, ${told && (told.mark ?? "") + amount(told.delta, view.line.unit)} is `;
  const within = told ? [subject, reasonName(told), ...withNames(told.origin), ". "] : [];
  const jump = leadingJump(view);
  const builds = knownPoints(view).filter((point) => point >= net.first && point <= net.last).length;
  if (!jump || builds < 3) return within;
  const build = view.series.builds[jump.end];
  const opening = Math.abs(jump.delta) < Math.abs(net.delta) / 2 && builds > 10
    ? `Most of it came in small steps over ${count(builds, "build")}. The largest step`
    : `The largest step ${jump.delta > 0 ? "up" : "down"}`;
  return [...within, `${opening} was ${nameOf(build)} (${amount(jump.delta, view.line.unit)})${build.title ? `, “${build.title}”` : ""}.`];
}

function sparkline({ values, words }) {
  const [width, height, edge] = [110, 26, 3];
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  // Less than 2% is drawn as less than the full height, so that noise does not look like growth.
  const span = Math.max(high - low, high * 0.02) || 1;
  const points = values.map((value, at) => [
    values.length > 1 ? edge + (at * (width - 2 * edge)) / (values.length - 1) : width - edge,
    height / 2 - ((value - (low + high) / 2) / span) * (height - 2 * edge),
  ]);
  const shape = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    return node;
  };
  const [cx, cy] = points.at(-1);
  const label = `${words} over ${count(values.length, "build")}`;
  const svg = shape("svg", { class: "sparkline", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  svg.append(shape("polyline", { points: points.join(" ") }), shape("circle", { cx, cy, r: 2.5 }));
  return svg;
}

function changeCell(line, from, className = "") {
  const net = netChange(line, from);
  const said = net.delta
    ? [element("span", { className: toneOf(net.delta) }, amount(net.delta, line.unit)), " ",
      element("span", { className: "muted small percent" }, net.old ? signed(net.delta, share(net.delta, net.old)) : "")]
    : element("span", { className: "muted" }, net.first === net.last ? "–" : "0");
  return element("td", { className: `number ${className}` }, said);
}

// A new limit leaves 5%, and one on a small count leaves nothing. Neither is worth a warning.
function meter({ used, line }) {
  const [tone, mark] = used > 1 ? ["bad", "✕ "] : used >= 0.98 && line.unit !== "count" ? ["warn", "! "] : ["good", ""];
  return element("div", { className: tone }, mark + (Number.isFinite(used) ? share(used, 1) : "over"),
    element("div", { className: "meter" }, element("div", { style: `width: ${100 * Math.min(used, 1)}%` })));
}

function platforms(view) {
  const kinds = new Set(trend.series.map((series) => series.tracks[0].lines.file_size.words));
  const isPacked = kinds.has("download size");
  const rows = trend.series.map((series, number) => {
    const { file_size: size, installed_size: installed } = series.tracks[0].lines;
    const nearest = standings.find((item) => item.series === series);
    const button = element("button", { id: `platform-${number}`, className: "link", ariaPressed: series === view.series }, series.name);
    return element("tr", { className: "choice", onclick: () => goAndShow({ platform: series.name, metric: "file_size" }, "causes") },
      element("td", {}, button, series.absence ? element("div", { className: "warn small" }, series.absence) : null),
      element("td", {}, sparkline(size)),
      element("td", { className: "number" }, shortSize(size.values.at(-1))),
      changeCell(size),
      changeCell(size, size.values.length - 2, "wide"),
      isPacked ? [
        element("td", { className: "number wide apart" }, shortSize(installed?.values.at(-1) ?? 0)),
        installed ? changeCell(installed, 0, "wide") : element("td", { className: "wide" }),
      ] : null,
      standings.length ? element("td", { className: "number wide apart" }, nearest ? meter(nearest) : null) : null);
  });
  const heading = (text, className = "") => element("th", { className: `number ${className}` }, text);
  const head = element("tr", {},
    element("th", {}, "Platform"), element("th", {}, "Trend"),
    heading(!isPacked ? "File size" : kinds.size > 1 ? "Download or file" : "Download"),
    heading("Since first"), heading("Last build", "wide"),
    isPacked ? [heading("Installed", "wide apart"), heading("Since first", "wide")] : null,
    standings.length ? heading("Of limit", "wide apart") : null);
  return element("section", { className: "card", id: "platforms" },
    element("table", { ariaLabel: "Platforms" }, element("thead", {}, head), element("tbody", {}, rows)));
}

function nearestLimits() {
  const rows = standings.slice(0, 5).map((item, number) =>
    element("tr", {},
      element("td", {},
        element("button", { id: `limit-${number}`, className: "link", onclick: () => goAndShow(item.link, "causes") }, subjectOf(item)),
        note(`${item.line.words} ${figure(item.value, item.line.unit)} of ${figure(item.limit, item.line.unit)}`),
        note(item.series.absence)),
      element("td", { className: "number" }, meter(item))));
  return rows.length ? card("Nearest its limit", element("table", {}, rows)) : null;
}

function raiseText({ old, new: limit }, unit) {
  const write = figure(old, unit) === figure(limit, unit) ? exactFigure : figure;
  return `${write(old, unit)} → ${write(limit, unit)}`;
}

// One budget can cover many binaries and platforms. Each of its raises is listed once.
function raisedLimits() {
  const raises = new Map();
  for (const item of allLines) {
    for (const raise of item.line.raises ?? []) {
      const key = JSON.stringify([item.metric, item.line.words, raise.date, raise.old, raise.new, raise.reason]);
      if (!raises.has(key)) raises.set(key, { ...item, raise, subjects: new Set() });
      raises.get(key).subjects.add(subjectOf(item));
    }
  }
  const latestFirst = [...raises.values()].sort((a, b) => a.raise.date.localeCompare(b.raise.date)).reverse();
  const rows = latestFirst.map(({ series, line, link, raise, subjects }, number) => {
    const build = series.builds[raise.point];
    const others = subjects.size > 1 ? ` and ${count(subjects.size - 1, "other")}` : "";
    return element("tr", {},
      element("td", { className: "when" },
        build
          ? element("button", { id: `raise-${number}`, className: "link", onclick: () => goAndShow({ ...link, build: build.id }, "build") }, nameOf(build))
          : note("before the first build"),
        note(raise.date)),
      element("td", {},
        element("div", { className: raise.reason ? "words" : "warn" }, raise.reason ?? "No reason recorded"),
        note(`${capital(line.words)} of ${[...subjects][0]}${others}: ${raiseText(raise, line.unit)}`)));
  });
  return rows.length ? card("Raised limits", element("table", { id: "raises" }, rows)) : null;
}
