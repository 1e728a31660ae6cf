// The data as the page uses it, and what every part of the page asks of it.

let trend; // all of it
let allLines; // every line that can be chosen, with the link that chooses it
let standings; // the limits in force at the latest build, the fullest first

function expanded(runs) {
  const values = [];
  for (let at = 0; at < runs.length; at += 2) {
    for (let left = runs[at + 1]; left > 0; left -= 1) values.push(runs[at]);
  }
  return values;
}

// There are thousands of owners, and a view needs few.
function valuesOf(owner) {
  return (owner.expanded ??= expanded(owner.values));
}

async function loadTrend() {
  trend = await inflated(data);
  allLines = [];
  for (const series of trend.series) {
    series.builds = series.builds.map((place) => trend.builds[place]);
    for (const track of series.tracks) {
      for (const [metric, line] of Object.entries(track.lines)) {
        line.values = expanded(line.values);
        line.limits &&= expanded(line.limits);
        if (line.offered) allLines.push({ series, track, metric, line, link: { platform: series.name, binary: track.name, metric } });
      }
    }
  }
  standings = allLines
    .filter(({ track, line }) => !isAbsent(track, line.values.length - 1))
    .map((item) => ({ ...item, value: netChange(item.line)?.value ?? null, limit: item.line.limits?.at(-1) ?? null }))
    .filter(({ value, limit }) => value !== null && limit !== null)
    .map((item) => ({ ...item, used: item.value === item.limit ? 1 : item.value / item.limit }))
    .sort((a, b) => b.used - a.used);
}

function isAbsent(track, point) {
  return track.lines.file_size.values[point] === null;
}

// So that 0.3 - 0.1 is 0.2.
function difference(old, value) {
  return Number.isInteger(value - old) ? value - old : Number((value - old).toPrecision(12));
}

// The first and last points in a range that have a value, and the change between them.
function netChange(line, from = 0, to = line.values.length - 1) {
  const isShown = (value, at) => value !== null && at >= from && at <= to;
  const [first, last] = [line.values.findIndex(isShown), line.values.findLastIndex(isShown)];
  if (first < 0) return null;
  const [old, value] = [line.values[first], line.values[last]];
  return { first, last, old, value, delta: difference(old, value) };
}

// The points that have the figure. That of an absent binary is 0.
function knownPoints({ track, line }) {
  return line.values.flatMap((value, at) => (value !== null || isAbsent(track, at) ? [at] : []));
}

function stepBetween(line, start, end) {
  return { start, end, delta: difference(line.values[start] ?? 0, line.values[end] ?? 0) };
}

// The steps in the view's range, over any gap. The largest come first, and the latest of equal ones.
function jumpsOf(view) {
  const points = knownPoints(view).filter((point) => point >= view.from && point <= view.to);
  const steps = points.slice(1).map((end, at) => stepBetween(view.line, points[at], end)).filter(({ delta }) => delta)
    .sort((a, b) => Math.abs(b.delta) - Math.abs(a.delta) || b.end - a.end);
  const ends = new Set(steps.map(({ end }) => end));
  const undone = steps.map((step) => ({ ...step, undoneBy: view.line.undone?.[step.end] })).filter(({ undoneBy }) => ends.has(undoneBy));
  const passing = new Set(undone.flatMap(({ end, undoneBy }) => [end, undoneBy]));
  return { lasting: steps.filter(({ end }) => !passing.has(end)), undone };
}

// The jump that did most for the net change.
function leadingJump(view) {
  const net = netChange(view.line, view.from, view.to);
  return net && jumpsOf(view).lasting.find(({ start, end, delta }) => start >= net.first && end <= net.last && delta * net.delta > 0);
}
