// Tiles laid out as buttons, with their labels and colours.

const LEAST_PIXELS = 2200; // a smaller tile joins its neighbours until the user zooms in
const LEAST_DRAWN = 16; // so that zooming always gets somewhere
const HEADER = 21;
const EDGE = 3;
const LINE = 15;
const SMALLER = "smaller tiles";
const CONTENTS = {
  code: "Code and data",
  template: "Templates",
  runtime: "Standard library",
  data: "Large data",
  file: "Other files",
  unnamed: "No known owner",
};
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: "12px system-ui, sans-serif" });
const textWidth = (text) => ruler.measureText(text).width;

// Squarified layout (Bruls, Huizing and van Wijk): fill a strip while its tiles get squarer.
function squarify(weights, { x, y, width, height }) {
  const scale = (width * height) / weights.reduce((a, b) => a + b, 0);
  const areas = weights.map((weight) => weight * scale);
  const boxes = [];
  while (boxes.length < areas.length) {
    const isColumn = width > 1.4 * height; // wide tiles suit labels
    const side = isColumn ? height : width;
    const stretch = isColumn ? 1 / 1.4 : 1.4;
    const worst = (strip, total) =>
      Math.max(...strip.map((area) => ((total / side) ** 2 / area) * stretch).map((ratio) => Math.max(ratio, 1 / ratio)));
    const strip = [areas[boxes.length]];
    let total = strip[0];
    for (const next of areas.slice(boxes.length + 1)) {
      if (worst([...strip, next], total + next) > worst(strip, total)) break;
      strip.push(next);
      total += next;
    }
    const thickness = total / side;
    let along = 0;
    for (const length of strip.map((area) => area / thickness)) {
      boxes.push(isColumn ? { x, y: y + along, width: thickness, height: length } : { x: x + along, y, width: length, height: thickness });
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return boxes;
}

// The children from number `from` on. Those too small to draw in `pixels` become one last tile.
function drawable(tile, from, pixels, leastCount) {
  const tiles = largestFirst(tile).slice(from).filter((child) => child.weight);
  const least = (sum(tiles, "weight") * LEAST_PIXELS) / pixels;
  const count = Math.max(tiles.filter((child) => child.weight >= least).length, leastCount);
  const rest = tiles.slice(count);
  if (rest.length < 2) return tiles;
  const sums = ["grown", "shrunk", "net", "area", "weight", "inferred"].map((key) => [key, sum(rest, key)]);
  const name = `${exact(rest.length)} more`;
  return [...tiles.slice(0, count), { name, kind: SMALLER, ...Object.fromEntries(sums), parent: tile, children: rest, from: from + count }];
}

// The `from` at which this tile is drawn among its siblings.
function placeOf(tile, pixels) {
  for (let from = 0; ; ) {
    const last = drawable(tile.parent, from, pixels, LEAST_DRAWN).at(-1);
    if (!last?.from || !last.children.includes(tile)) return from;
    from = last.from;
  }
}

function contentOf(tile, outer) {
  if (["data", "file"].includes(tile.kind)) return tile.kind;
  if (tile.kind === "unnamed") return "unnamed";
  if (["namespace", "library"].includes(tile.kind) && data.runtimes.includes(tile.name)) return "runtime";
  return tile.kind === "template" && outer !== "runtime" ? "template" : outer;
}

function contentSizes(tile) {
  const sizes = {};
  (function add(inner, outer) {
    const content = contentOf(inner, outer);
    if (inner.children.length) inner.children.forEach((child) => add(child, content));
    else sizes[content] = (sizes[content] ?? 0) + inner.area;
  })(tile, ancestors(tile).reduce((outer, inner) => contentOf(inner, outer), "code"));
  return sizes;
}

function mainContent(tile) {
  const sizes = contentSizes(tile);
  return Object.keys(sizes).reduce((a, b) => (sizes[b] > sizes[a] ? b : a));
}

// The most letters from the start of `text` that fit.
function fitting(text, width) {
  let [low, high] = [0, Math.min(text.length, Math.ceil(width / 2.5))];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (textWidth(text.slice(0, middle)) <= width) low = middle;
    else high = middle - 1;
  }
  return low;
}

// Breaks after punctuation where it can, and ends in an ellipsis if the lines run out.
function wrapped(text, width, mostLines) {
  const length = fitting(text, width);
  if (length === text.length) return [text];
  const line = text.slice(0, length + (text[length] === " ")).match(/^.{3,}(::|[ _/-]|\.(?!\d)|(?<! )[(<](?=[^)>])|[a-z](?=[A-Z]))/u)?.[0];
  if (mostLines > 1 && line) return [line, ...wrapped(text.slice(line.length), width, mostLines - 1)];
  return [`${text.slice(0, fitting(text, width - textWidth("…"))).replace(/[ ,…]+$/, "")}…`];
}

function sharedLength(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length += 1;
  return length;
}

// If the cut would come before the name parts from a sibling's, the start they share goes instead.
function label(name, siblings, width, mostLines) {
  const lines = wrapped(name, width, mostLines);
  const shown = lines.join("");
  const shared = Math.max(0, ...siblings.filter((other) => other !== name).map((other) => sharedLength(name, other)));
  if (shown === name) return lines;
  if (shown.length < 4) return [];
  if (shown.length < 7 || shared < shown.length - 1) return lines;
  // From the start of the word in which they part, if that leaves room for the difference.
  const word = /[A-Z]/.test(name[shared] ?? "") ? "" : name.slice(0, shared).match(/[A-Z]?[a-z\d]*$/)[0];
  const tail = name.slice(word.length < shown.length - 2 ? shared - word.length : shared);
  if (!/\w/.test(tail)) return lines;
  const head = name.slice(0, Math.min(shown.length > 24 ? shown.length / 3 : 0, name.length - tail.length));
  const withHead = wrapped(`${head}…${tail}`, width, mostLines);
  const toDifference = `…${tail.slice(0, tail.length - name.length + shared + 1)}`;
  return withHead.join("").includes(toDifference) ? withHead : wrapped(`…${tail}`, width, mostLines);
}

function labelLines(tile, siblings, box, isOpen) {
  const width = box.width - 11;
  const room = isOpen ? 1 : Math.min(Math.floor((box.height - 4) / LINE), 5);
  const sign = data.isDiff ? plainAmount(tile)[0] : "";
  if (room < 1 || width < 26) return room < 1 || !sign ? [] : [sign];
  const name = spelled(shortName(tile));
  const status = tile.status?.toUpperCase();
  const figures = status ? [`${amount(tile)} ${status}`, status] : [amount(tile)];
  const below = figures.find((text) => textWidth(text) <= width);
  if (room > 1 && below) return [...label(name, siblings, width, room - 1), below];
  const left = (text) => width - textWidth(` · ${text}`);
  const beside = figures.find((text) => left(text) >= Math.min(textWidth(name), 110));
  if (beside) return [`${label(name, siblings, left(beside), 1)} · ${beside}`];
  const lines = label(name, siblings, width - textWidth(sign && `${sign} `), room);
  return [`${sign} ${lines[0] ?? ""}`.trim(), ...lines.slice(1)];
}

function tileButton(tile, siblings, box, isOpen) {
  const colour = data.isDiff ? (tile.net > 0 ? "grew" : tile.net < 0 ? "shrank" : "unnamed") : isOpen ? "" : mainContent(tile);
  const isHatched = !isOpen && isInferred(tile) && 2 * tile.inferred > tile.area;
  const isUpright = box.width < 48 && box.height > 1.6 * box.width;
  const room = isUpright ? { width: box.height, height: box.width } : box;
  const classes = ["tile", isOpen ? "open" : colour, tile.from && "more", isHatched && "inferred", isUpright && "upright", tile.status];
  return element("button", {
    tile,
    tabIndex: -1,
    className: classes.filter(Boolean).join(" "),
    ariaLabel: `${cut(spelled(shortName(tile)), 200)}, ${amount(tile)} ${tile.status ?? ""}`.trim(),
    style: `left: ${box.x}px; top: ${box.y}px; width: ${box.width}px; height: ${box.height}px`,
  }, labelLines(tile, siblings, room, isOpen).join("\n"));
}

// What to draw inside a tile, if there is room and it would be to scale.
function inside(tile, box) {
  if (tile.from || box.width < 90 || box.height < 50 || sum(tile.children, "weight") > 1.1 * tile.weight) return [];
  const tiles = drawable(tile, 0, box.width * box.height, 0);
  return tiles.at(-1)?.kind === SMALLER && tiles.at(-1).weight > 0.7 * tile.weight ? [] : tiles;
}

// A large last tile would squeeze those before it into slivers, so its room is cut off first.
function boxesOf(tiles, box) {
  const weights = tiles.map((tile) => tile.weight || 1); // a tile with no net change is drawn alone
  const share = tiles.at(-1).weight / sum(tiles, "weight");
  if (tiles.at(-1).kind !== SMALLER || share < 0.15) return squarify(weights, box);
  const [start, side] = box.width > box.height ? ["x", "width"] : ["y", "height"];
  const kept = box[side] * (1 - share);
  return [...squarify(weights.slice(0, -1), { ...box, [side]: kept }), { ...box, [start]: box[start] + kept, [side]: box[side] - kept }];
}

function tileButtons(tiles, box, levels) {
  if (!tiles.length) return [];
  const boxes = boxesOf(tiles, box);
  const names = tiles.map((tile) => spelled(shortName(tile)));
  return tiles.flatMap((tile, index) => {
    const { x, y, width, height } = boxes[index];
    const inner = { x: x + EDGE, y: y + HEADER, width: width - 2 * EDGE, height: height - HEADER - EDGE };
    const children = levels > 1 ? inside(tile, inner) : [];
    return [tileButton(tile, names, boxes[index], children.length > 0), ...tileButtons(children, inner, levels - 1)];
  });
}

const sizeOf = (map) => `${map.clientWidth} ${map.clientHeight}`;

function drawMap(map, tile, from) {
  const box = { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight };
  const tiles = drawable(tile, from, box.width * box.height, LEAST_DRAWN);
  map.replaceChildren(...tileButtons(tiles.length ? tiles : [tile], box, box.width < 600 ? 3 : 4));
  map.firstChild.tabIndex = 0;
  map.dataset.size = sizeOf(map);
}

// The button whose label is nearest in the direction of an arrow key.
function neighbour(button, key) {
  const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
  const distance = (other) => {
    const [x, y] = [other.offsetLeft - button.offsetLeft, other.offsetTop - button.offsetTop];
    const ahead = x * dx + y * dy;
    return ahead > (dx ? 4 * EDGE : 0) ? ahead + 3 * Math.abs(x * dy + y * dx) : Infinity;
  };
  return [...button.parentNode.children].reduce((best, other) => (distance(other) < distance(best) ? other : best), button);
}
