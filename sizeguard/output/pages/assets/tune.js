const MARGIN = { left: 64, right: 20, top: 24, bottom: 44 };

function shape(tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text) node.textContent = text;
  return node;
}

// Round values within the range, and a function that places a value between two pixels.
function axis(low, high, from, to, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step + 0);
  return { ticks, place: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

// Each name takes the first free place around its point.
function labels(points, width) {
  const taken = points.map(({ x, y }) => ({ x: x - 6, y: y - 6, width: 12, height: 12 }));
  const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  return points.flatMap(({ x, y, name }) => {
    const size = { width: 7.5 * name.length, height: 14 };
    const places = [7, 30, 70].flatMap((gap) =>
      [-19, 5, -7, -33, 19, -47, 33, 47].flatMap((down) => [gap, -gap - size.width].map((right) => ({ x: x + right, y: y + down, ...size }))),
    );
    const fits = (box) => box.x > MARGIN.left && box.x + box.width < width && !taken.some((other) => overlap(box, other));
    const box = places.find(fits) ?? places[0];
    taken.push(box);
    const anchor = box.x > x ? { x: box.x } : { x: box.x + box.width, "text-anchor": "end" };
    // A name that is not next to its point could be taken for a neighbour's.
    const leader = places.indexOf(box) < 6 ? [] : [shape("line", { class: "noise", x1: x, y1: y, x2: anchor.x, y2: box.y + 7 })];
    return [...leader, shape("text", { class: "name", y: box.y + 11, ...anchor }, name)];
  });
}

// Without a benchmark there is no time, so the builds stand in their order.
function chart(width, height) {
  const isTimed = data.trials.some((trial) => trial.speed);
  const trials = data.trials.filter((trial) => trial.size && !trial.isFinal && (trial.speed || !isTimed));
  const across = trials.map((trial, n) => (isTimed ? 100 * trial.speed.slowdown : n + 1));
  const noise = trials.map((trial) => (isTimed ? 100 * trial.speed.noise : 0));
  const unit = byteUnit(Math.max(...trials.map((trial) => trial.size)));
  const sizes = trials.map((trial) => trial.size / unit.bytes);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const [least, most] = [-1, 1].map((side) => across.map((value, n) => value + side * noise[n]));
  const nearLimit = isTimed && data.limit !== null && 100 * data.limit <= Math.max(10, 2 * Math.max(...most)) ? [100 * data.limit] : [];
  const [low, high] = [Math.min(...least), Math.max(...most, ...nearLimit)];
  const room = 0.1 * (high - low || 1);
  const x = axis(low - room, high + room, MARGIN.left, right, width < 500 ? 5 : 9);
  const y = axis(0, 1.08 * Math.max(...sizes), bottom, MARGIN.top, 6);

  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Size against time" });
  for (const tick of y.ticks) {
    const at = y.place(tick);
    svg.append(shape("line", { class: "grid", x1: MARGIN.left, x2: right, y1: at, y2: at }));
    svg.append(shape("text", { x: MARGIN.left - 8, y: at + 4, "text-anchor": "end" }, `${exact(tick)} ${unit.name}`));
  }
  for (const tick of isTimed ? x.ticks : []) {
    svg.append(shape("text", { x: x.place(tick), y: bottom + 18, "text-anchor": "middle" }, signed(tick, `${exact(tick)}%`)));
  }
  const title = isTimed ? "Time, against the starting build" : "Builds in order. Pass --bench for their times.";
  svg.append(shape("text", { x: (MARGIN.left + right) / 2, y: height - 4, "text-anchor": "middle" }, title));
  const limit = isTimed && data.limit !== null ? x.place(100 * data.limit) : Infinity;
  if (limit < right) {
    svg.append(shape("rect", { class: "over", x: limit, y: MARGIN.top, width: right - limit, height: bottom - MARGIN.top }));
    svg.append(shape("line", { class: "limit", x1: limit, x2: limit, y1: MARGIN.top, y2: bottom }));
    svg.append(shape("text", { x: limit, y: MARGIN.top - 8, "text-anchor": "middle" }, "limit"));
  }
  const points = trials.map((trial, n) => ({ ...trial, x: x.place(across[n]), y: y.place(sizes[n]) }));
  const kept = points.filter((point) => point.isKept);
  svg.append(shape("polyline", { class: "climb", points: kept.map((point) => `${point.x},${point.y}`).join(" ") }));
  points.forEach((point, n) => {
    svg.append(shape("line", { class: "noise", x1: x.place(least[n]), x2: x.place(most[n]), y1: point.y, y2: point.y }));
    const dot = shape("circle", { class: point.isKept ? "kept" : "", cx: point.x, cy: point.y, r: 4.5 });
    dot.append(shape("title", {}, `${point.name}: ${exact(point.size)} bytes`));
    svg.append(dot);
  });
  svg.append(...labels(points, width));
  return svg;
}

// The outcome comes second, so that a phone shows it without scrolling.
function table() {
  const last = data.headers.length - 1;
  const shown = [0, last, ...Array.from({ length: last - 1 }, (_, n) => n + 1)].filter((n) =>
    data.trials.some((trial) => trial.cells[n]),
  );
  const kind = (n) => (n && n < last ? "number" : "");
  const cell = (trial, n) => element("td", { className: n === last ? trial.tone.replace("dim", "muted") : kind(n) }, trial.cells[n]);
  return element(
    "table",
    {},
    element("tr", {}, shown.map((n) => element("th", { className: kind(n) }, data.headers[n]))),
    data.trials.map((trial) => element("tr", { title: trial.settings }, shown.map((n) => cell(trial, n)))),
  );
}

const plot = element("div", {});
const legend = "Filled points were kept. A bar shows the noise of the benchmark.";
const line = (texts) => element("p", {}, texts.map((text, n) => (n % 2 ? element("code", {}, text) : text)));
main.append(
  element("h1", {}, data.title),
  element("p", { className: "muted" }, data.toolchain),
  element("section", { className: "card" }, element("h2", {}, "The wheel's size against time"), plot, element("p", { className: "muted" }, legend)),
  element("section", { className: "card" }, table()),
  element("section", { className: "card" }, data.lines.map(line)),
);
const draw = () => plot.replaceChildren(chart(plot.clientWidth, Math.max(240, Math.min(400, innerHeight - 70))));
addEventListener("resize", draw);
draw();
