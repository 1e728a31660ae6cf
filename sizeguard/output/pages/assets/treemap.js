const HUES = ["#3f88d4", "#e69f00", "#11a579", "#cc79a7", "#7f6fd8", "#e0683c", "#3bb4c9", "#94ad3a"];
const FONT = { family: "system-ui, sans-serif", size: 12 };
const LEAST_PIXELS = 600; // a smaller tile joins its neighbours until the user zooms in
const ROWS = 25;
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: `${FONT.size}px ${FONT.family}`,
});

const spelled = (text) => text.replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
const sum = (tiles, key) => tiles.reduce((total, tile) => total + tile[key], 0);
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const ancestors = (tile) => (tile.parent ? [...ancestors(tile.parent), tile.parent] : []);
const descendants = (tile) => tile.children.flatMap((child) => [child, ...descendants(child)]);
const change = (bytes) => signed(bytes, shortSize(bytes)).replace("-", "−");
const plainAmount = (tile) => (data.isDiff ? change(tile.grown - tile.shrunk) : shortSize(tile.area));
// The size of a file is exact, whoever owns its bytes. The space keeps the mark apart from a minus.
const isInferred = (tile) => tile.inferred > 0 && !["all", "artifact", "binary"].includes(tile.kind);
const amount = (tile) => (isInferred(tile) ? (data.isDiff ? "~ " : "~") : "") + plainAmount(tile);
const share = (tile, whole) => `${((100 * tile.area) / whole.area).toFixed(1)}%`;
const bothWays = (tile) => `${change(tile.grown)} grown, ${change(-tile.shrunk)} shrunk`;

function unpack([name, kind, grown, shrunk, children, inferred], parent) {
  const tile = { name: spelled(name), kind, grown, shrunk, area: grown + shrunk, inferred, parent };
  tile.children = children.map((child) => unpack(child, tile)).sort((a, b) => b.area - a.area);
  return tile;
}

const root = unpack(data.root, null);
const searchable = descendants(root).filter((tile) => tile.kind !== "folded").sort((a, b) => b.area - a.area);
let current = root;
let drawn = [];
let rowLimit = ROWS;
let drawing = Promise.resolve();

const trail = element("nav", { ariaLabel: "Zoom" });
const total = element("span", { id: "total", className: "muted" });
const map = element("div", { id: "map", role: "img", ariaLabel: "Treemap. The table below has the same figures." });
const search = element("input", { id: "search", type: "search", placeholder: "Search all names", ariaLabel: "Search all names" });
const caption = element("h2", { id: "caption", ariaLive: "polite" });
const rows = element("tbody");
const more = element("button", { id: "more" }, "Show more");

// What the enclosing tiles already say is left out.
function shortName(tile) {
  if (tile.kind === "binary") return tile.name.split("/").pop();
  if (tile.kind === "artifact") return tile.name.replace(/^([^-]+-[^-]+)-.*\.whl$/, tile === root ? "$1" : "$&");
  const namespace = ancestors(tile).find((outer) => outer.kind === "namespace");
  if (!namespace) return tile.name;
  // Go writes module/package.function.
  const start = [`${tile.parent.name}.`, `${namespace.name}/`].find((text) => tile.name.startsWith(text)) ?? "";
  return tile.name.slice(start.length).replaceAll(`${namespace.name}::`, "");
}

function visibleChildren(tile, leastArea) {
  // The tile that was zoomed into always shows some, so that zooming gets somewhere.
  const count = Math.max(tile.children.filter((child) => child.area >= leastArea).length, tile === current ? 50 : 0);
  const rest = tile.children.slice(count);
  if (rest.length < 2) return tile.children;
  if (!count) return [];
  const sums = Object.fromEntries(["grown", "shrunk", "area", "inferred"].map((key) => [key, sum(rest, key)]));
  const others = { name: `${exact(rest.length)} more`, kind: "folded", ...sums, parent: tile, children: rest };
  return [...tile.children.slice(0, count), others];
}

function visibleTiles() {
  const leastArea = (current.area * LEAST_PIXELS) / (map.clientWidth * map.clientHeight);
  const deepest = map.clientWidth < 600 ? 2 : 3;
  const entries = [];
  function add(tile, outer, depth, hue) {
    const roomy = depth < deepest && tile.area > 10 * leastArea && tile.kind !== "folded";
    const inside = !depth || roomy ? visibleChildren(tile, leastArea) : [];
    const children = depth && inside.every((child) => child.kind === "folded") ? [] : inside;
    const id = String(entries.length);
    entries.push({ id, tile, outer, depth, hue, open: children.length > 0 });
    children.forEach((child, index) => add(child, id, depth + 1, hue ?? HUES[index % HUES.length]));
  }
  add(current, "", 0, null);
  return entries;
}

function mix(from, to, weight) {
  const channel = (color, at) => parseInt(color.slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map((at) => Math.round(channel(from, at) * (1 - weight) + channel(to, at) * weight));
  return `#${mixed.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

function fill({ tile, depth, hue, open }, theme) {
  if (!depth && open) return theme.card;
  const strength = open ? 0.15 + 0.2 * depth : 1;
  if (data.isDiff) {
    const balance = (tile.grown - tile.shrunk) / tile.area;
    return mix(theme.card, mix(theme.neutral, balance > 0 ? theme.grew : theme.shrank, Math.abs(balance)), strength);
  }
  if (tile.kind === "unnamed") return mix(theme.card, theme.neutral, 0.8);
  return mix(theme.card, hue ?? HUES[0], strength * (tile.kind === "folded" ? 0.38 : 0.58));
}

const textWidth = (text) => ruler.measureText(text).width;

// Breaks after punctuation where it can, and ends in an ellipsis if the lines run out.
function wrapped(text, width, mostLines) {
  if (mostLines < 1 || !text) return [];
  if (textWidth(text) <= width) return [text];
  let length = Math.min(text.length, Math.floor(width / 4));
  while (length > 4 && textWidth(cut(text, length)) > width) length -= 1;
  if (length <= 4) return [];
  const line = text.slice(0, length - 1).match(/^.{4,}(::|[ _(</]|[a-z](?=[A-Z]))/u)?.[0];
  if (mostLines === 1 || !line) return [cut(text, length)];
  return [line, ...wrapped(text.slice(line.length), width, mostLines - 1)];
}

function label({ tile, depth, open }, box) {
  const width = box.width - 8;
  const room = open ? 1 : Math.min(Math.floor((box.height - 4) / 16), 4);
  if ((!depth && open) || room < 1) return " ";
  const name = shortName(tile);
  const figure = amount(tile);
  const sign = data.isDiff ? plainAmount(tile)[0].replace("0", "±") : "";
  const beside = width - textWidth(` · ${figure}`);
  let lines;
  if (room > 1 && textWidth(figure) <= width) lines = [...wrapped(name, width, room - 1), figure];
  else if (room === 1 && beside >= Math.min(textWidth(name), 60)) lines = [`${wrapped(name, beside, 1)} · ${figure}`];
  else lines = wrapped(`${sign} ${name}`.trim(), width, room);
  return lines.map(plotText).join("<br>") || sign || " ";
}

function hover({ tile }) {
  const columns = map.clientWidth < 600 ? 36 : 70;
  const lines = cut(tile.name, columns * 5).match(new RegExp(`.{1,${columns}}`, "gsu")) ?? [];
  const net = tile.grown - tile.shrunk;
  return [
    `<b>${lines.map(plotText).join("<br>")}</b>`,
    `${tile.kind} · ${data.isDiff ? signed(net, exact(net)) : exact(net)} bytes`,
    ...(tile.grown && tile.shrunk ? [bothWays(tile)] : []),
    ...(isInferred(tile) ? [`the owner of ${share({ area: tile.inferred }, tile)} of it is inferred`] : []),
    `${share(tile, root)} of ${data.isDiff ? "all change" : "the total"}`,
  ].join("<br>");
}

async function drawMap() {
  const names = ["card", "text", "line", "neutral", "grew", "shrank"];
  const theme = Object.fromEntries(names.map((name) => [name, themeColor(name)]));
  const entries = (drawn = visibleTiles());
  const font = { ...FONT, color: theme.text };
  // No template is used, so a name such as %{label} means nothing to Plotly.
  const trace = {
    type: "treemap",
    ids: entries.map((entry) => entry.id),
    parents: entries.map((entry) => entry.outer),
    values: entries.map((entry) => entry.tile.area),
    labels: entries.map(() => " "),
    hovertext: entries.map(hover),
    hoverinfo: "text",
    textinfo: "label",
    textfont: font,
    branchvalues: "total",
    sort: false,
    pathbar: { visible: false },
    tiling: { pad: 1, squarifyratio: 1.3 },
    marker: {
      colors: entries.map((entry) => fill(entry, theme)),
      pattern: {
        shape: entries.map(({ tile, open }) => (!open && isInferred(tile) && 2 * tile.inferred > tile.area ? "/" : "")),
        bgcolor: entries.map((entry) => fill(entry, theme)),
        fgcolor: entries.map((entry) => mix(fill(entry, theme), theme.card, 0.4)),
        size: 9,
        solidity: 0.25,
      },
      line: { width: 1, color: theme.card },
      pad: { t: 22, l: 3, r: 3, b: 3 },
      cornerradius: 3,
    },
  };
  const layout = {
    width: map.clientWidth,
    height: map.clientHeight,
    margin: { t: 0, l: 0, r: 0, b: 0 },
    paper_bgcolor: theme.card,
    hoverlabel: { bgcolor: theme.card, bordercolor: theme.line, font, align: "left" },
  };
  const options = { ...plotOptions, responsive: false };
  // Plotly shrinks a long label until it is unreadable, so lay out first and cut labels to fit.
  await Plotly.react(map, [trace], layout, options);
  const labels = [...trace.labels];
  for (const slice of map.querySelectorAll(".slice")) {
    const entry = entries[slice.__data__.data.id];
    labels[entry.id] = label(entry, slice.querySelector("path").getBBox());
  }
  await Plotly.react(map, [{ ...trace, labels }], layout, options);
  map.dataset.showing = entries[0].tile.name;
}

function redraw() {
  drawing = drawing.then(drawMap);
}

function row(tile, found) {
  const open = () => {
    zoom(tile.children.length ? tile : (tile.parent ?? tile));
    trail.scrollIntoView({ block: "nearest" });
  };
  const place = ancestors(tile).slice(1).map(shortName).join(" › ");
  const number = (text, className = "", title = "") => element("td", { className: `number ${className}`, title }, text);
  return element("tr", {},
    element("td", {},
      element("button", { onclick: open, title: tile.name }, element("code", {}, tile.name)),
      found && place ? element("div", { className: "place muted" }, place) : null),
    element("td", { className: "wide muted" }, tile.kind),
    data.isDiff ? [tile.grown, -tile.shrunk].map((bytes) => number(bytes ? change(bytes) : "", "wide")) : [],
    number(amount(tile), "", `${exact(tile.grown - tile.shrunk)} bytes`),
    number(share(tile, found ? root : current), "wide muted"));
}

function drawTable() {
  const query = search.value.trim().toLowerCase();
  const inside = current.children.length ? current.children : [current];
  const tiles = query ? searchable.filter((tile) => tile.name.toLowerCase().includes(query)) : inside;
  const matches = `${exact(tiles.length)} ${tiles.length === 1 ? "match" : "matches"}`;
  caption.textContent = query ? matches : `In ${cut(shortName(current), 60)}`;
  rows.replaceChildren(...tiles.slice(0, rowLimit).map((tile) => row(tile, Boolean(query))));
  more.hidden = tiles.length <= rowLimit;
}

function zoom(tile) {
  current = tile;
  rowLimit = ROWS;
  search.value = "";
  trail.replaceChildren(
    ...ancestors(tile).map((outer) => element("button", { onclick: () => zoom(outer) }, cut(shortName(outer), 60))),
    element("strong", {}, cut(shortName(tile), 90)));
  total.textContent = tile.grown && tile.shrunk ? `${amount(tile)} net: ${bothWays(tile)}` : amount(tile);
  drawTable();
  redraw();
}

function legend() {
  const key = (color, text) =>
    element("span", {}, element("span", { className: "swatch", style: `background: var(--${color})` }), text);
  const keys = data.isDiff
    ? [key("grew", "+ grew"), key("neutral", "both, evenly"), key("shrank", "− shrank"), "Area is growth plus shrinkage."]
    : [key("neutral", "[bytes with no name]"), "Area is uncompressed size."];
  if (root.inferred) keys.unshift(element("span", {}, element("span", { className: "swatch inferred" }), "~ the owner is inferred"));
  return element("p", { className: "legend muted" }, keys.map((item) => element("span", {}, item)), "Select a tile to zoom in.");
}

function start() {
  const heading = (text, className) => element("th", { className }, text);
  const figures = data.isDiff
    ? [heading("Grown", "number wide"), heading("Shrunk", "number wide"), heading("Net", "number")]
    : [heading("Size", "number")];
  const head = element("tr", {}, heading("Name", ""), heading("Kind", "wide"), figures, heading("Share", "number wide"));
  main.append(
    element("section", { className: "card" }, element("div", { className: "bar" }, trail, total), map, legend()),
    element("section", { className: "card" },
      element("div", { className: "bar" }, caption, search),
      element("table", {}, element("thead", {}, head), rows),
      more));
  search.oninput = () => {
    rowLimit = ROWS;
    drawTable();
  };
  more.onclick = () => {
    rowLimit *= 4;
    drawTable();
  };
  zoom(root);
  drawing = drawing.then(() => {
    map.on("plotly_treemapclick", ({ points }) => {
      const { tile } = drawn[points[0].id];
      const target = tile.children.length ? tile : tile.parent;
      zoom((tile === current ? tile.parent : target) ?? root);
      return false; // Plotly's own zoom knows only the tiles that are drawn
    });
  });
  darkMode.addEventListener("change", redraw);
  addEventListener("resize", redraw);
}

main.append(
  element("h1", {}, spelled(data.title)),
  element("p", { className: "facts muted" }, data.facts.map((fact) => element("span", {}, spelled(fact)))));
if (data.warnings.length) {
  const warning = (text) => element("p", {}, element("strong", { className: "warn" }, "Warning: "), spelled(text));
  main.append(element("section", { className: "card warnings" }, data.warnings.map(warning)));
}
if (root.area) start();
else main.append(element("p", { className: "card" }, data.isDiff ? "No change in size." : "No bytes to show."));
