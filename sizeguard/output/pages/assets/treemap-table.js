// The table beside the map: the tiles inside the current one, or a search's hits.

const kindOf = (tile) => (tile.kind !== "row" ? tile.kind : tile.parent.kind === "download" ? "binary" : tile.parent.name.replace("by ", ""));
const FIGURES = data.isDiff
  ? [
      { id: "grown", title: "Grown", className: "number extra", value: (tile) => tile.grown, text: (tile) => (tile.grown ? change(tile.grown) : "") },
      { id: "shrunk", title: "Shrunk", className: "number extra", value: (tile) => tile.shrunk, text: (tile) => (tile.shrunk ? change(-tile.shrunk) : "") },
      { id: "size", title: "Net", className: "number", value: (tile) => Math.abs(tile.net), text: amount },
    ]
  : [
      { id: "kind", title: "Kind", className: "muted extra", value: kindOf, text: kindOf },
      { id: "size", title: "Size", className: "number", value: (tile) => tile.net, text: amount },
    ];
const COLUMNS = [{ id: "name", title: "Name", className: "", value: (tile) => shortName(tile).toLowerCase() }, ...FIGURES];

// An order is a column's id, with "-" before it for the largest first.
const columnOf = (order) => COLUMNS.find((column) => column.id === order.replace(/^-/, ""));
const badge = (tile) => (tile.status ? element("span", { className: `badge ${tile.status}` }, tile.status) : null);
const placeText = (tile) => ancestors(tile).slice(1).map((outer) => cut(spelled(shortName(outer)), 60)).join(" › ");

// A wheel with few binaries would have a table that says nothing, so it lists their rows.
function contents(zoom, from) {
  if (!zoom.children.length) return [zoom];
  const tiles = largestFirst(zoom).slice(from);
  return zoom.kind === "artifact" && tiles.length <= 3 ? tiles.flatMap((tile) => tile.children) : tiles;
}

function sorted(tiles, order) {
  const { value } = columnOf(order);
  const direction = order.startsWith("-") ? -1 : 1;
  const entries = tiles.map((tile) => ({ tile, key: value(tile) }));
  return entries.sort((a, b) => direction * ((a.key > b.key) - (a.key < b.key))).map(({ tile }) => tile);
}

function headings(order, unit, sortBy) {
  return COLUMNS.map(({ id, title: plain, className }) => {
    const title = id !== "size" || !unit ? plain : data.isDiff ? `Net ${unit}` : unit[0].toUpperCase() + unit.slice(1);
    const [first, second] = className.includes("number") ? [`-${id}`, id] : [id, `-${id}`];
    const ariaSort = { [id]: "ascending", [`-${id}`]: "descending" }[order] ?? "none";
    const onclick = () => sortBy(order === first ? second : first);
    return element("th", { className, ariaSort }, element("button", { id: `sort-${id}`, onclick }, title));
  });
}

// A line may end after a scope, a folder or a bracket, so that words stay whole.
const breakable = (name) => name.split(/(?<=::|[/<(]|[^_]_)/).flatMap((part) => [part, element("wbr")]);

// Hits keep their scopes, and like siblings the arguments that tell them apart.
function tableRows(tiles, areHits, zoom) {
  const plain = (tile) => (tile.kind === "symbol" ? withoutReturnType(tile.name) : fullName(tile));
  const brief = abridged(areHits ? tiles.filter((tile) => tile.kind === "symbol").map(plain) : []);
  return tiles.map((tile) => tableRow(tile, areHits ? (brief.get(plain(tile)) ?? plain(tile)) : shortName(tile), areHits, zoom));
}

function tableRow(tile, name, isHit, zoom) {
  return element("tr", { tile },
    element("td", {},
      element("button", { tile }, element("code", {}, breakable(cut(spelled(name), 600))), badge(tile)),
      isHit || ![tile, tile.parent].includes(zoom) ? element("div", { className: "place muted" }, placeText(tile)) : null),
    FIGURES.map(({ className, text }) => element("td", { className }, text(tile))));
}
