// The page: its opening sentence, the view in the URL, and what the mouse and the keys do.

const ROWS = 50;
const LISTED = 6; // dependencies of one kind, before the rest are folded
const NOTES = 2; // lists of dependencies, and warnings

const opening = element("h1");
const why = element("p", { id: "why" });
const trail = element("nav", { ariaLabel: "Zoom" });
const total = element("span", { id: "total", className: "muted" });
const divide = element("select", { id: "divide", ariaLabel: "Divide" });
const map = element("div", { id: "map", role: "group", ariaLabel: "Treemap. Arrow keys move, Enter opens and Escape goes up." });
const legend = element("p", { className: "legend muted" });
const description = element("div", { id: "description", className: "card" });
const search = element("input", { id: "search", type: "search", placeholder: "Search for any name", ariaLabel: "Search for any name", autocapitalize: "off", spellcheck: false });
const caption = element("h2", { id: "caption", ariaLive: "polite" });
const head = element("tr");
const rows = element("tbody");
const more = element("button", { id: "more" }, "Show more");
const list = element("div", { id: "list" }, element("table", {}, element("thead", {}, head), rows), more);
const picture = element("section", { id: "picture", className: "card" }, element("div", { className: "bar" }, element("div", { className: "tools" }, total, divide), trail), map, legend);
const explorer = element("div", { id: "explorer" }, search, picture, description, element("section", { id: "table", className: "card" }, caption, list));

let root;
let view; // { zoom, from, picked, query, order }
let found = { query: "", tiles: [] };
let rowLimit = ROWS;

function hits(query) {
  if (query !== found.query) found = { query, ...(query ? searchTiles(root, query) : { tiles: [] }) };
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
  if (!tile.weight || !tile.parent || DIVISIONS.includes(tile.kind)) return { zoom: tile, from: 0, picked: tile };
  return { zoom: tile.parent, from: placeOf(tile, map.clientWidth * map.clientHeight), picked: tile };
}

function zoomTo(tile) {
  go({ zoom: tile.from ? tile.parent : tile, from: tile.from ?? 0, picked: null, query: "" });
  bringIntoSight();
}

// On a small screen, what an action changed may be far from where it was done.
function bringIntoSight(part = picture) {
  const { top, bottom } = explorer.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) part.scrollIntoView({ block: part === search ? "start" : "nearest" });
}

function goUp() {
  if (view.from) zoomTo(view.zoom);
  else if (DIVISIONS.includes(view.zoom.kind)) zoomTo(view.zoom.parent);
  else if (view.zoom.parent) go({ ...revealing(view.zoom), zoom: view.zoom.parent, query: "" });
}

function describe(tile) {
  const isChosen = tile === (view.picked ?? view.zoom);
  const whole = unitOf(tile) === "download" ? divisionOf(tile) : root;
  const facts = [
    tile.kind === "unnamed" ? "no owner is known" : ["all", ...DIVISIONS].includes(tile.kind) ? "" : kindOf(tile),
    !data.isDiff && tile !== whole ? `${percent(tile.area, whole.area)} of the ${whole === root ? "whole" : "download"}` : "",
    tile.grown && tile.shrunk ? `${change(tile.grown)} grown, ${change(-tile.shrunk)} shrunk` : "",
    isInferred(tile) ? `the owner of ${percent(tile.inferred, tile.area)} of it is inferred` : "",
    placeText(tile) && `in ${placeText(tile)}`,
  ];
  const bytes = `${signed(data.isDiff && tile.net, exact(tile.net)).replace("-", "−")} ${bytesWord(tile)}`;
  const name = DIVISIONS.includes(tile.kind) ? `${tile.parent.name}, ${tile.name}` : fullName(tile);
  description.classList.toggle("glance", !isChosen);
  description.replaceChildren(
    element("div", { className: "figures muted" }, badge(tile), element("strong", {}, bytes), facts.filter(Boolean).map((fact) => ` · ${fact}`)),
    element("code", {}, breakable(spelled(name))));
  // A glance at another tile must not move what is under the pointer.
  if (isChosen) description.style.height = "";
  if (isChosen) description.style.height = `${description.getBoundingClientRect().height}px`;
}

// The menu of the other ways to divide a wheel or a binary.
function drawDivide(zoom) {
  const owner = DIVISIONS.includes(zoom.kind) ? zoom.parent : zoom;
  const tiles = [owner, ...owner.divisions];
  const title = (tile) => (tile !== owner ? tile.name : owner.kind === "binary" ? `by ${data.by}` : "installed");
  divide.hidden = tiles.length < 2;
  divide.replaceChildren(...tiles.map((tile) => element("option", { selected: tile === zoom }, title(tile))));
  divide.onchange = () => zoomTo(tiles[divide.selectedIndex]);
}

function drawZoom() {
  const { zoom, from } = view;
  const name = (tile) => cut(spelled(shortName(tile)), 60);
  const outer = from ? [...ancestors(zoom), zoom] : ancestors(zoom);
  trail.replaceChildren(
    ...outer.flatMap((tile) => [element("button", { onclick: () => zoomTo(tile) }, name(tile)), element("span", { ariaHidden: true }, " › ")]),
    element("strong", {}, from ? `${exact(zoom.children.length - from)} smallest` : name(zoom)));
  const net = from ? sum(largestFirst(zoom).slice(from), "net") : zoom.net;
  total.textContent = [amount({ ...zoom, net }), data.isDiff && "net", unitOf(zoom)].filter(Boolean).join(" ");
  drawDivide(zoom);
  drawLegend(zoom);
  drawMap(map, zoom, from);
  map.dataset.showing = zoom.name;
}

function drawLegend(zoom) {
  const sizes = DIVISIONS.includes(zoom.kind) ? {} : (zoom.contents ??= contentSizes(zoom));
  const keys = data.isDiff ? [["grew", "+ Grew"], ["shrank", "− Shrank"]] : Object.entries(CONTENTS).filter(([name]) => sizes[name]);
  if (zoom.inferred) keys.push(["inferred", "~ Inferred owner"]);
  legend.replaceChildren(
    element("strong", {}, `Area is ${data.isDiff ? "net change in " : ""}${bytesWord(zoom)}.`),
    ...keys.map(([name, text]) => element("span", {}, element("span", { className: `swatch ${name}` }), text)));
}

function drawTable() {
  const { zoom, from, query, picked } = view;
  const order = view.order || (query ? "" : "-size");
  const listed = query ? hits(query) : contents(zoom, from);
  const tiles = order ? sorted(listed, order) : listed;
  const [one, many] = query ? ["match", "matches"] : ["item", "items"];
  const count = `${exact(tiles.length)} ${tiles.length === 1 ? one : many}`;
  const missing = data.isDiff ? "Nothing of that name changed in size" : "Nothing of that name takes any bytes";
  const answer = !tiles.length ? `${missing}.` : found.isNear ? `${missing}. It would lie in:` : count;
  caption.textContent = query ? answer : `${count} in ${cut(spelled(shortName(zoom)), 60)}`;
  explorer.classList.toggle("searching", Boolean(query));
  head.replaceChildren(...headings(order, query ? "" : unitOf(zoom), (next) => go({ order: next })));
  head.hidden = !tiles.length;
  const shown = Math.max(rowLimit, Math.min(tiles.indexOf(picked) + 1, 20 * ROWS));
  rows.replaceChildren(...tableRows(tiles.slice(0, shown), Boolean(query), zoom));
  more.hidden = tiles.length <= shown;
}

function markPicked() {
  for (const node of [...map.children, ...rows.children]) node.ariaCurrent = node.tile === view.picked ? "true" : null;
  describe(view.picked ?? view.zoom);
  // Only the list scrolls, as `scrollIntoView` would move the page too.
  const row = rows.querySelector("[aria-current]")?.getBoundingClientRect();
  const { top, bottom } = list.getBoundingClientRect();
  if (row) list.scrollTop += Math.min(Math.max(row.bottom - bottom, 0), row.top - top - head.offsetHeight);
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
    // A link made on a larger screen, or a longer trail, may leave the picked tile folded.
    if (view.picked && view.picked !== view.zoom && !isDrawn(view.picked)) {
      view = { ...view, ...revealing(view.picked) };
      drawZoom();
    }
    drawTable();
  });
  markPicked();
}

const isDrawn = (tile) => [...map.children].some((button) => button.tile === tile);

function restore(entries) {
  show(readView(entries));
  if (Object.keys(entries).length) bringIntoSight(view.query ? search : picture);
}

function pick(tile) {
  go(isDrawn(tile) ? { picked: tile } : revealing(tile));
  bringIntoSight();
}

// Each name leads to its tile. Of several tiles, that is the one inside those that are named too.
function linked(sentence) {
  const isOpened = (tile) => CONTAINERS.includes(tile.kind) || CONTAINERS.includes(tile.parent.kind);
  const candidates = sentence.map((name, n) => (n % 2 ? searchTiles(root, name, isOpened) : null)).map((hit) => (!hit || hit.isNear ? [] : hit.tiles));
  return sentence.map((text, n) => {
    const others = new Set(candidates.filter((_, other) => other !== n).map((tiles) => tiles[0]));
    const named = candidates[n].filter((tile) => tile.name.endsWith(text) || tile === candidates[n][0]);
    const score = (tile) => (divisionOf(tile) ? -1 : ancestors(tile).filter((outer) => others.has(outer)).length);
    const tile = named.reduce((best, other) => (score(other) > score(best) ? other : best), named[0]);
    if (!tile?.parent) return spelled(text);
    // A folder's binaries are not inside its tile, so a search lists them with it.
    const isScattered = text.endsWith("/") && candidates[n].some((other) => other.kind === "binary");
    if (isScattered) return element("a", { href: `#${new URLSearchParams({ q: text })}` }, spelled(text));
    candidates[n].unshift(tile);
    const address = new URLSearchParams({ in: addressOf(tile.children.length ? tile : tile.parent), pick: addressOf(tile) });
    return element("a", { href: `#${address}` }, spelled(text));
  });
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
    bringIntoSight(search);
  };
  more.onclick = () => {
    const seen = rows.children.length;
    rowLimit = seen + 4 * ROWS;
    show(view);
    rows.children[seen].querySelector("button").focus();
  };
  addEventListener("keydown", onKey);
  urlView.onChange(restore);
  history.scrollRestoration = "manual";
  matchMedia("(orientation: portrait)").addEventListener("change", () => location.hash && bringIntoSight(view.query ? search : picture));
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
  const dependency = ([heading, names], most) => [
    element("strong", {}, `${heading}: `),
    spelled(names.slice(0, most).join(", ")),
    names.length > most ? ", …" : "",
  ];
  const warning = (text) => [element("strong", { className: "warn" }, "Warning: "), spelled(text)];
  const isLong = data.dependencies.length > NOTES || data.dependencies.some(([, names]) => names.length > LISTED);
  const brief = data.dependencies.slice(0, NOTES).map((entry) => element("span", {}, dependency(entry, LISTED)));
  const all = data.dependencies.map((entry) => element("p", {}, dependency(entry, Infinity)));
  const others = data.warnings.slice(NOTES).map((text) => element("p", {}, warning(text)));
  const warnings = data.warnings.slice(0, NOTES).map((text, index) => folded(warning(text), index === NOTES - 1 ? others : []));
  return [
    element("div", { className: "notes dependencies" }, isLong ? element("details", {}, element("summary", {}, brief, element("span", { className: "muted" }, "All dependencies")), all) : brief),
    element("div", { className: "notes warnings" }, warnings),
  ];
}

async function start() {
  const facts = element("p", { className: "facts muted" }, data.facts.map((fact) => element("span", {}, spelled(fact))));
  root = await loadTiles();
  data.sentences.forEach((sentence, n) => [opening, why][n].append(...linked(sentence)));
  main.append(element("header", {}, opening, why, facts, notes()));
  if (!root.area) return main.append(element("p", { className: "card" }, data.isDiff ? `No change in ${bytesWord(root)}.` : "No bytes to show."));
  main.append(explorer);
  restore(urlView.read());
  listen();
}

start();
