// What the stored owners tell: the causes of a range that was not compared in full, and their lines.

const NEGLIGIBLE = 0.02; // of the largest beside it

// The slices of a fat file are tracks of their own.
function tracksNamed(series, name) {
  return series.tracks.filter((track) => track.name === name || track.name.startsWith(`${name} (`));
}

// Those that go the way of the whole come first.
function leading(reasons, total) {
  const ranked = reasons.filter(({ delta }) => delta).sort((a, b) => Math.abs(b.delta) - Math.abs(a.delta));
  const worth = ranked.filter(({ delta }) => Math.abs(delta) >= NEGLIGIBLE * Math.abs(ranked[0].delta));
  const isAlong = ({ delta }) => delta * (total || 1) > 0;
  return [...worth.filter(isAlong).slice(0, trend.shown), ...worth.filter((reason) => !isAlong(reason)).slice(0, 3)];
}

function summedByName(reasons) {
  return [...Map.groupBy(reasons, ({ name }) => name).values()].map((alike) => ({
    ...alike[0], delta: alike.reduce((sum, { delta }) => sum + delta, 0), parts: summedByName(alike.flatMap(({ parts = [] }) => parts)),
  }));
}

// At every level, as a diff does: a folder or scope gives way to a part that is all of its change.
function chosen(reasons, total, isOutermost = true) {
  return leading(reasons, total).map((reason) => {
    const parts = chosen(reason.parts ?? [], reason.installed ?? reason.delta, reason.isBinary === true);
    const givesWay = (reason.name.endsWith("/") || !isOutermost) && !reason.isBinary && parts.length === 1 && parts[0].delta === reason.delta;
    return givesWay ? parts[0] : { ...reason, parts };
  });
}

function ownerReasons(outer, subject, from, to, depth = 0) {
  const { series, track, metric, line } = subject;
  return (outer.parts ?? []).flatMap((owner) => {
    const [old, value] = [from, to].map((point) => (isAbsent(track, point) ? 0 : valuesOf(owner)[point]));
    const [delta, doubt] = [Math.max(value, 0) - Math.max(old, 0), -Math.min(old, value, 0)];
    // A build that lacks names may hold any owner's bytes without showing it.
    const isInferred = line.owners.inferred && !owner.plain;
    // Labels shift between the scopes of an inferred owner.
    if (Math.abs(delta) <= doubt || (owner.inferred && depth && 2 * Math.abs(delta) < Math.max(old, value))) return [];
    const isWhole = !isInferred && !owner.plain && !(old > 0 && value > 0);
    const state = delta > 0 ? "new" : "gone";
    const about = !isWhole ? [] : [doubt ? ` (${state}, or under ${figure(doubt, line.unit)} ${delta > 0 ? "before" : "now"})` : ` (${state})`];
    const reason = { name: owner.name, plain: owner.plain, file: !track.name, mark: isInferred ? "~" : "", delta, about };
    const binaries = track.name || line.unit !== "bytes" ? [] : tracksNamed(series, owner.name);
    if (!binaries.length) return [{ ...reason, parts: ownerReasons(owner, subject, from, to, depth + 1) }];
    return [{ ...reason, ...inBinaries(series, binaries, from, to, metric === "file_size" && line.words !== "file size") }];
  });
}

function inBinaries(series, tracks, from, to, isPacked) {
  const installed = tracks.reduce((sum, { lines }) => sum + stepBetween(lines.file_size, from, to).delta, 0);
  const present = tracks.filter((track) => !isAbsent(track, to));
  const parts = summedByName(present.flatMap((track) => allReasons(series, track, "file_size", from, to)));
  return { isBinary: true, parts, installed: isPacked && parts.length ? installed : undefined };
}

function classReasons({ lines }, from, to) {
  return Object.keys(lines).filter((name) => name.startsWith("classes."))
    .map((name) => ({ name: className(name), plain: true, delta: stepBetween(lines[name], from, to).delta }));
}

// An earlier release stored no owners, and then the figures of binaries and classes are all there is.
function allReasons(series, track, metric, from, to) {
  const line = track.lines[metric];
  if (line.owners && [from, to].every((point) => isAbsent(track, point) || valuesOf(line.owners)[point] !== null)) {
    return ownerReasons(line.owners, { series, track, metric, line }, from, to);
  }
  if (track.name && metric === "file_size") return classReasons(track, from, to);
  if (metric === "installed_size") {
    return series.tracks.slice(1).map((binary) => ({
      name: binary.name, file: true, delta: stepBetween(binary.lines.file_size, from, to).delta, ...inBinaries(series, [binary], from, to, false),
    }));
  }
  const unpacked = track.name ? "file_size" : "installed_size";
  if (metric !== (track.name ? "compressed_size" : "file_size") || !track.lines[unpacked]) return [];
  return [{
    name: `${track.name ? "the binary" : "all files"}, as packed`, plain: true, isBinary: true, delta: stepBetween(line, from, to).delta,
    installed: stepBetween(track.lines[unpacked], from, to).delta, parts: allReasons(series, track, unpacked, from, to),
  }];
}

function storedReasons({ series, track, metric, line }, from, to) {
  return chosen(allReasons(series, track, metric, from, to), stepBetween(line, from, to).delta);
}

// The owners to draw for a view, and the line whose figure they divide. No zip tells which bytes
// of a binary compress well, so those of a download are drawn as they are installed.
function ownerLines({ series, track, metric, from, to }) {
  const installed = track.name ? { compressed_size: "file_size" } : { file_size: "installed_size" };
  const whole = track.lines[Object.hasOwn(installed, metric) ? installed[metric] : metric];
  const lineOf = (owner, binary = track) => {
    const values = valuesOf(owner).map((value, at) => (isAbsent(binary, at) ? 0 : value && Math.max(value, 0)));
    return { ...owner, binary, values, net: netChange({ values }, from, to) };
  };
  const partsOf = ({ parts = [] }, binary) => parts.map((part) => lineOf(part, binary)).filter(({ net }) => net);
  let lines = partsOf(whole?.owners ?? {});
  const sum = (items, weight) => items.reduce((total, { net }) => total + Math.abs(net[weight]), 0);
  for (let depth = 0; depth < 4; depth += 1) {
    const named = sum(lines.filter(({ plain }) => !plain), "value");
    lines = lines.flatMap((line) => {
      const binaries = line.binary.name || whole.unit !== "bytes" ? [] : tracksNamed(series, line.name);
      const rows = binaries.flatMap((binary) => partsOf(binary.lines.file_size.owners ?? {}, binary));
      // Beside other binaries, one says more by its name if it came, went or has few named owners.
      const isTelling = line.net.old && line.net.value && 2 * sum(rows.filter(({ plain }) => !plain), "delta") >= sum(rows, "delta");
      if (rows.length) return isTelling || series.tracks.length === binaries.length + 1 ? rows : [line];
      // An owner of nearly everything says nothing, nor does a distribution beside its binaries.
      const holdsBinaries = !line.binary.name && line.parts?.some(({ name }) => tracksNamed(series, name).length);
      const parts = !line.inferred && (line.net.value > 0.75 * named || holdsBinaries) ? partsOf(line, line.binary) : [];
      return parts.length && 2 * sum(parts, "delta") >= Math.abs(line.net.delta) ? parts : [line];
    });
  }
  return { whole, lines };
}
