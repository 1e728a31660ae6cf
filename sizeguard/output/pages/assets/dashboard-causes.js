// The causes of any two builds, as a list that opens into binaries, owners and scopes.

function explain(view, from, to) {
  const { series, track, line } = view;
  const warnings = series.warnings[`${from}-${to}`] ?? [];
  const compared = line.compared?.[`${from}-${to}`];
  if (view.by === "class") return { reasons: leading(classReasons(track, from, to), stepBetween(line, from, to).delta), warnings };
  if (compared?.reasons.length) return { ...compared, warnings };
  return { reasons: storedReasons(view, from, to), warnings, isStored: true };
}

const isPadding = ({ plain, name }) => plain && name === "padding";
// The row that leads from download bytes to installed ones.
const isPacking = ({ plain, installed }) => plain && installed !== undefined;

// The largest cause, its largest part and so on, for as long as each is a good share.
function leadingPath(reasons, total) {
  const [first] = reasons;
  if (!first || (total && first.delta / total < 0.25)) return [];
  return [first, ...leadingPath(first.parts ?? [], first.installed ?? first.delta)];
}

function reasonName({ name, plain, file }, isBrief = false) {
  return plain ? name : element("code", {}, isBrief && file ? fileName(name) : name);
}

function reasonWords(reason, isBrief = false) {
  return [reasonName(reason, isBrief), element("span", { className: "muted small" }, isBrief ? null : withNames(reason.about), withNames(reason.origin))];
}

function reasonItem(reason, unit, opened) {
  const row = [
    element("span", { className: "amount number", title: exactFigure(reason.delta, unit) }, (reason.mark ?? "") + amount(reason.delta, unit)),
    element("span", { className: "words" }, reasonWords(reason)),
  ];
  if (!reason.parts?.length) return element("li", {}, element("div", { className: "reason" }, row));
  const { installed, delta, parts } = reason;
  const details = element("details", { open: opened.includes(reason) },
    element("summary", { className: "reason", onclick: () => requestAnimationFrame(() => details.scrollIntoView({ block: "nearest" })) }, row),
    element("div", { className: "parts" },
      installed === undefined ? null : note(`installed: ${amount(installed, "bytes")}, of which`),
      reasonList(parts, installed ?? delta, unit, opened)));
  return element("li", {}, details);
}

// A last row has what the others leave, so that the list adds up to `total`.
function reasonList(reasons, total, unit, opened) {
  const rest = total - reasons.reduce((sum, reason) => sum + reason.delta, 0);
  return element("ul", { className: "reasons" },
    reasons.map((reason) => reasonItem(reason, unit, opened)),
    rest ? reasonItem({ name: "everything else", delta: rest, plain: true }, unit) : null);
}

function causesBetween(view, from, to) {
  const { series, metric, line } = view;
  const { delta } = stepBetween(line, from, to);
  if (metric.startsWith("measurements.")) return [note("A measurement is given to sizeguard, which cannot tell its causes.")];
  const { reasons, warnings, isStored } = explain(view, from, to);
  const isMarked = (reason) => reason.mark || reason.parts?.some(isMarked);
  const exported = (point, file) => element("code", {}, `sizeguard history export --format snapshot --commit ${series.builds[point].id} -o ${file} --store STORE`);
  const way = element("details", { className: "muted small stored" },
    element("summary", {}, reasons.length ? "From the largest owners that were stored for the two builds" : "Nothing was stored that tells the causes"),
    element("p", {}, "A diff also matches their functions, and says what pulled new code in:"),
    exported(from, "old.json"), exported(to, "new.json"), element("code", {}, "sizeguard diff old.json new.json"));
  return [
    reasons.length ? reasonList(reasons, delta, line.unit, leadingPath(reasons, delta)) : null,
    reasons.some(isMarked) ? element("p", { className: "muted small" }, trend.legend) : null,
    isStored && delta ? way : null,
    ...warnings.map((text) => element("p", { className: "warn small words warning" }, capital(text))),
  ];
}

function rangeCauses(view) {
  const { series, track, metric, line } = view;
  const net = netChange(line, view.from, view.to);
  const title = `Causes of the ${line.words}`;
  if (!net || net.first === net.last) {
    return Object.assign(card(title, note(net ? "There is only one build to show." : "These builds do not have it.")), { id: "causes" });
  }
  const [first, last] = [net.first, net.last].map((point) => series.builds[point]);
  const dated = (build) => element("span", {}, `${nameOf(build)} of ${dateOf(build)}`);
  const hasClasses = metric === "file_size" && track.name;
  return element("section", { className: "card", id: "causes" },
    element("div", { className: "heading" },
      element("h2", {}, element("span", { className: toneOf(net.delta), title: exactFigure(net.delta, line.unit) },
        net.delta ? amount(net.delta, line.unit) : "No change"), ` in ${line.words}`),
      hasClasses ? switcher("by", [["owner", "Owners"], ["class", "Classes"]], view.by ?? "owner") : null),
    element("p", { className: "muted small range" }, "From ", dated(first), " to ", dated(last)),
    causesBetween(view, net.first, net.last));
}
