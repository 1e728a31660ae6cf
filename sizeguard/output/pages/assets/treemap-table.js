// The table beside the map: the tiles inside the current one, or a search's hits.

const FIGURES = data.isDiff
  ? [
      { id: "grown", title: "Grown", className: "number extra", value: (tile) => tile.grown, text: (tile) => (tile.grown ? change(tile.grown) : "") },
      { id: "shrunk", title: "Shrunk", className: "number extra", value: (tile) => tile.shrunk, text: (tile) => (tile.shrunk ? change(-tile.shrunk) : "") },
      { id: "size", title: data.isPacked ? "Net installed" : "Net", className: "number", value: (tile) => Math.abs(tile.net), text: amount },
    ]
  : [
      { id: "kind", title: "Kind", className: "muted extra", value: (tile) => tile.kind, text: (tile) => tile.kind },
      { id: "size", title: data.isPacked ? "Installed" : "Size", className: "number", value: (tile) => tile.net, text: amount },
    ];
const COLUMNS = [{ id: "name", title: "Name", className: "", value: (tile) => (tile.short ??= shortName(tile)).toLowerCase() }, ...FIGURES];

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

function headings(order, sortBy) {
  return COLUMNS.map(({ id, title, className }) => {
    const [first, second] = className.includes("number") ? [`-${id}`, id] : [id, `-${id}`];
    const ariaSort = { [id]: "ascending", [`-${id}`]: "descending" }[order] ?? "none";
    const onclick = () => sortBy(order === first ? second : first);
    return element("th", { className, ariaSort }, element("button", { id: `sort-${id}`, onclick }, title));
  });
}

function tableRow(tile, isHit, zoom) {
  const name = cut(spelled(isHit ? withoutReturnType(fullName(tile)) : shortName(tile)), 300);
  return element("tr", { tile },
    element("td", {},
      element("button", { tile }, element("code", {}, name), badge(tile)),
      isHit || ![tile, tile.parent].includes(zoom) ? element("div", { className: "place muted" }, placeText(tile)) : null),
    FIGURES.map(({ className, text }) => element("td", { className }, text(tile))));
}
