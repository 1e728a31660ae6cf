// The page: its opening sentence, the view in the URL, and what the mouse and the keys do.

const ROWS = 50;
const LISTED = 6; // dependencies of one kind, before the rest are folded
const WARNINGS = 2;

const opening = element("h1", {}, spelled(data.opening));
const why = element("p", { id: "why" });
const trail = element("nav", { ariaLabel: "Zoom" });
const total = element("span", { id: "total", className: "muted" });
const map = element("div", { id: "map", role: "group", ariaLabel: "Treemap. Arrow keys move, Enter opens and Escape goes up." });
const legend = element("p", { className: "legend muted" });
const description = element("div", { id: "description" });
const search = element("input", { id: "search", type: "search", placeholder: "Search every symbol and file", ariaLabel: "Search every symbol and file" });
const caption = element("h2", { id: "caption", ariaLive: "polite" });
const head = element("tr");
const rows = element("tbody");
const more = element("button", { id: "more" }, "Show more");
const list = element("div", { id: "list" }, element("table", {}, element("thead", {}, head), rows), more);

let root;
let view; // { zoom, from, picked, query, order }
let found = { query: "", tiles: [] };
let rowLimit = ROWS;

function hits(query) {
  if (query !== found.query) found = { query, tiles: query ? searchTiles(root, query) : [] };
  return found.tiles;
}

function readView({ in: address = "", from, pick, q: query = "", sort = "" }) {
  const zoom = tileAt(root, address);
  const picked = pick ? tileAt(root, pick) : null;
  return {
    zoom,
    from: /^\d+$/.test(from) && from < zoom.children.length ? Number(from) : 0,
    picked: picked === root ? null : picked,
    query: query.trim(),
    order: columnOf(sort) ? sort : "",
  };
}

function go(changes, options) {
  const next = { ...view, ...changes };
  const pick = next.picked && addressOf(next.picked);
  urlView.push({ in: addressOf(next.zoom), from: next.from || "", pick, q: next.query, sort: next.order }, options);
  show(next);
}

// The view that has this tile on the map, among its siblings if it has any area there.
function revealing(tile) {
  if (!tile.weight) return { zoom: tile, from: 0, picked: tile };
  return { zoom: tile.parent, from: placeOf(tile, map.clientWidth * map.clientHeight), picked: tile };
}

function zoomTo(tile) {
  go({ zoom: tile.from ? tile.parent : tile, from: tile.from ?? 0, picked: null, query: "" });
}

function goUp() {
  if (view.from) zoomTo(view.zoom);
  else if (view.zoom.parent) go({ ...revealing(view.zoom), zoom: view.zoom.parent, query: "" });
}

function describe(tile) {
  const facts = [
    tile.kind === "unnamed" ? "no owner is known" : tile.kind,
    `${signed(data.isDiff && tile.net, exact(tile.net)).replace("-", "−")} ${bytesWord}`,
    tile.grown && tile.shrunk ? `${change(tile.grown)} grown, ${change(-tile.shrunk)} shrunk` : "",
    !data.isDiff && tile !== root ? `${percent(tile.area, root.area)} of the whole map` : "",
    isInferred(tile) ? `the owner of ${percent(tile.inferred, tile.area)} of it is inferred` : "",
    placeText(tile) && `in ${placeText(tile)}`,
  ];
  description.replaceChildren(
    element("div", { className: "name" }, badge(tile), element("code", {}, spelled(fullName(tile)))),
    element("div", { className: "muted" }, facts.filter(Boolean).join(" · ")));
}

function drawZoom() {
  const { zoom, from } = view;
  const name = (tile) => cut(spelled(shortName(tile)), 60);
  const outer = from ? [...ancestors(zoom), zoom] : ancestors(zoom);
  trail.replaceChildren(
    ...outer.flatMap((tile) => [element("button", { onclick: () => zoomTo(tile) }, name(tile)), element("span", { ariaHidden: true }, " › ")]),
    element("strong", {}, from ? `${exact(zoom.children.length - from)} smallest` : name(zoom)));
  const net = from ? sum(largestFirst(zoom).slice(from), "net") : zoom.net;
  total.textContent = [amount({ ...zoom, net }), data.isDiff && "net", data.isPacked && "installed"].filter(Boolean).join(" ");
  drawMap(map, zoom, from);
  map.dataset.showing = zoom.name;
}

function drawLegend() {
  const sizes = contentSizes(root);
  const keys = data.isDiff ? [["grew", "+ Grew"], ["shrank", "− Shrank"]] : Object.entries(CONTENTS).filter(([name]) => sizes[name]);
  if (root.inferred) keys.push(["inferred", "~ Inferred owner"]);
  const area = data.isDiff ? `net change in ${bytesWord}` : bytesWord;
  legend.replaceChildren(
    element("strong", {}, `Area is ${area}${data.isPacked ? ", not download" : ""}.`),
    ...keys.map(([name, text]) => element("span", {}, element("span", { className: `swatch ${name}` }), text)));
}

function drawTable() {
  const { zoom, from, query, picked } = view;
  const order = view.order || (query ? "" : "-size");
  const listed = query ? hits(query) : contents(zoom, from);
  const tiles = order ? sorted(listed, order) : listed;
  const [one, many] = query ? ["match", "matches"] : ["item", "items"];
  const count = `${exact(tiles.length)} ${tiles.length === 1 ? one : many}`;
  caption.textContent = query ? count : `${count} in ${cut(spelled(shortName(zoom)), 60)}`;
  head.replaceChildren(...headings(order, (next) => go({ order: next })));
  const shown = Math.max(rowLimit, Math.min(tiles.indexOf(picked) + 1, 20 * ROWS));
  rows.replaceChildren(...tiles.slice(0, shown).map((tile) => tableRow(tile, Boolean(query), zoom)));
  more.hidden = tiles.length <= shown;
}

function markPicked() {
  for (const node of [...map.children, ...rows.children]) node.ariaCurrent = node.tile === view.picked ? "true" : null;
  describe(view.picked ?? view.zoom);
}

// Drawing replaces the buttons, so the focus goes to the one that stands for the same thing.
function keepingFocus(draw) {
  const focused = document.activeElement;
  const area = [rows, head, map, trail].find((node) => node.contains(focused));
  draw();
  if (!area || focused.isConnected) return;
  const buttons = [...(area === trail ? map : area).querySelectorAll("button")];
  const same = (button) => (focused.id ? button.id === focused.id : button.tile === (view.picked ?? focused.tile));
  (buttons.find(same) ?? buttons[0])?.focus({ preventScroll: true });
}

function show(next) {
  const differs = (...keys) => keys.some((key) => next[key] !== view?.[key]);
  const isNewMap = differs("zoom", "from");
  const isNewList = differs("query", "order") || (isNewMap && !next.query);
  view = next;
  if (isNewList) [rowLimit, list.scrollTop] = [ROWS, 0];
  if (search.value.trim() !== view.query) search.value = view.query;
  keepingFocus(() => {
    if (isNewMap) drawZoom();
    drawTable();
  });
  markPicked();
}

const isDrawn = (tile) => [...map.children].some((button) => button.tile === tile);

// A link made on a larger screen may pick a tile that is folded on this one.
function restore(entries) {
  show(readView(entries));
  const { picked, zoom } = view;
  if (picked && picked !== zoom && !isDrawn(picked)) show({ ...view, ...revealing(picked) });
}

function pick(tile) {
  go(isDrawn(tile) ? { picked: tile } : revealing(tile));
  map.scrollIntoView({ block: "nearest" });
}

function link(tile) {
  const address = new URLSearchParams({ in: addressOf(tile.children.length ? tile : tile.parent), pick: addressOf(tile) });
  return element("a", { href: `#${address}` }, cut(spelled(fullName(tile)), 60));
}

// The largest causes, and the largest that went the other way if it matters.
function explain() {
  const sign = Math.sign(root.net) || 1;
  const ranked = (direction) => causes(root, direction).filter((tile) => direction * tile.net > 0).sort((a, b) => direction * (b.net - a.net));
  const largest = ranked(sign).slice(0, 3).filter((tile, _, [first]) => tile.net / first.net > 0.1);
  const against = ranked(-sign).slice(0, 1).filter((tile) => !largest.length || -tile.net / largest[0].net > 0.25);
  // A cause names its artifact if there are several, or else its binary if there are several.
  const places = root.children.filter((tile) => root.kind === "all" || tile.kind === "binary");
  const home = (tile) => (places.length > 1 ? ancestors(tile).find((outer) => places.includes(outer)) : null);
  const cause = (tile, index, tiles) => [
    index ? (index === tiles.length - 1 ? " and " : ", ") : "",
    tile.status && `${tile.status === "new" ? "new" : "removed"} `,
    tile.kind === "directory" && tile.parent.kind === "directory" ? (data.isDiff ? "files in " : "other files in ") : "",
    link(tile),
    " ",
    element("span", { className: "number" }, `(${amount(tile)})`),
    home(tile) && home(tile) !== (tiles[index + 1] && home(tiles[index + 1])) ? ` in ${spelled(shortName(home(tile)))}` : "",
  ];
  const noun = data.isDiff ? (sign > 0 ? "increase" : "decrease") : "part";
  const lead = `${data.isPacked ? "Installed, the" : "The"} largest ${largest.length > 1 ? `${noun}s are` : `${noun} is`} `;
  if (largest.length) why.append(lead, ...largest.flatMap(cause), ...(against.length ? [", against ", ...against.flatMap(cause)] : []), ".");
}

function listen() {
  const tileOf = (event) => event.target.closest(".tile, tbody tr")?.tile;
  const describeView = () => describe(view.picked ?? view.zoom);
  for (const area of [map, rows]) {
    area.onclick = (event) => {
      const tile = tileOf(event);
      const opens = tile?.children.length && (area === map || !view.query);
      if (tile) (opens ? zoomTo : pick)(tile);
    };
    area.onpointermove = (event) => event.pointerType === "mouse" && tileOf(event) && describe(tileOf(event));
    area.addEventListener("focusin", (event) => describe(tileOf(event)));
    area.addEventListener("focusout", describeView);
    area.onpointerleave = describeView;
  }
  map.addEventListener("focusin", ({ target }) => {
    for (const button of map.children) button.tabIndex = button === target ? 0 : -1;
  });
  search.oninput = () => {
    const query = search.value.trim();
    const [best] = hits(query);
    go({ query, ...(best ? revealing(best) : { picked: null }) }, { replace: Boolean(view.query) });
  };
  more.onclick = () => {
    const seen = rows.children.length;
    rowLimit = seen + 4 * ROWS;
    show(view);
    rows.children[seen].querySelector("button").focus();
  };
  addEventListener("keydown", onKey);
  urlView.onChange(restore);
  new ResizeObserver(() => {
    if (map.dataset.size === sizeOf(map)) return;
    keepingFocus(() => drawMap(map, view.zoom, view.from));
    markPicked();
  }).observe(map);
}

function onKey(event) {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const row = target.closest("tbody tr");
  if (key === "/" && target !== search) search.focus();
  else if (key === "Escape" && view.query) go({ query: "" });
  else if (key === "Escape") goUp();
  else if (key.startsWith("Arrow") && map.contains(target)) neighbour(target, key).focus();
  else if (target === search && ["ArrowDown", "Enter"].includes(key)) rows.querySelector("button")?.focus();
  else if (row && key === "ArrowDown") (row.nextSibling?.querySelector("button") ?? more).focus();
  else if (row && key === "ArrowUp") (row.previousSibling?.querySelector("button") ?? search).focus();
  else return;
  event.preventDefault();
}

// A long list shows its start, and folds the rest.
function folded(summary, rest) {
  if (!rest.length) return element("p", {}, summary);
  return element("details", {}, element("summary", {}, summary, element("span", { className: "muted" }, ` and ${rest.length} more`)), rest);
}

function notes() {
  const dependency = ([heading, names]) =>
    folded([element("strong", {}, `${heading}: `), spelled(names.slice(0, LISTED).join(", "))], names.slice(LISTED).map((name) => element("span", {}, spelled(name))));
  const warning = (text) => [element("strong", { className: "warn" }, "Warning: "), spelled(text)];
  const others = data.warnings.slice(WARNINGS).map((text) => element("p", {}, warning(text)));
  const warnings = data.warnings.slice(0, WARNINGS).map((text, index) => folded(warning(text), index === WARNINGS - 1 ? others : []));
  return [
    element("div", { className: "notes dependencies" }, data.dependencies.map(dependency)),
    element("div", { className: "notes warnings" }, warnings),
  ];
}

async function start() {
  const facts = element("p", { className: "facts muted" }, data.facts.map((fact) => element("span", {}, spelled(fact))));
  main.append(element("header", {}, opening, why, facts, notes()));
  root = await loadTiles();
  if (!root.area) return main.append(element("p", { className: "card" }, data.isDiff ? `No change in ${bytesWord}.` : "No bytes to show."));
  explain();
  drawLegend();
  main.append(element("div", { id: "explorer" },
    search,
    element("section", { id: "picture", className: "card" }, element("div", { className: "bar" }, total, trail), map, legend, description),
    element("section", { id: "table", className: "card" }, caption, list)));
  restore(urlView.read());
  listen();
}

start();
