// The tree of tiles: its figures, names, addresses and search.

const CONTAINERS = ["all", "artifact", "distribution", "binary", "directory"];
const STATUS = { 1: "gone", 2: "new" }; // by the builds that have a tile
const LONGEST_KEY = 48;

const spelled = (text) => text.replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const sum = (tiles, key) => tiles.reduce((total, tile) => total + tile[key], 0);
const ancestors = (tile) => (tile.parent ? [...ancestors(tile.parent), tile.parent] : []);
const change = (bytes) => signed(bytes, shortSize(bytes)).replace("-", "−");
const percent = (part, whole) => (part < whole / 1000 ? "<0.1%" : `${((100 * part) / whole).toFixed(1)}%`);
const bytesWord = data.isPacked ? "installed bytes" : "bytes";

// The size of a file is exact, whoever owns its bytes. The space keeps the mark apart from a minus.
const isInferred = (tile) => tile.inferred > 0 && tile.kind !== "unnamed" && !CONTAINERS.includes(tile.kind);
const plainAmount = (tile) => (data.isDiff ? change(tile.net) : shortSize(tile.net));
const amount = (tile) => (isInferred(tile) ? (data.isDiff ? "~ " : "~") : "") + plainAmount(tile);

async function loadTiles() {
  const text = atob(data.tiles);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at += 1) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return unpack(await new Response(stream).json(), null);
}

function unpack([name, kind, grown, shrunk, children, inferred, builds], parent) {
  const net = grown - shrunk;
  const status = (data.isDiff && STATUS[builds]) || "";
  const tile = { name, kind, grown, shrunk, net, area: grown + shrunk, weight: Math.abs(net), inferred, status, parent, children };
  if (!children.length) return tile;
  tile.children = children.map((child) => unpack(child, tile));
  // A binary makes room for all its rows, so that one scale holds for the rows of every binary.
  if (CONTAINERS.includes(kind) && parent?.kind !== "directory") tile.weight = sum(tile.children, "weight");
  return tile;
}

function largestFirst(tile) {
  return (tile.ranked ??= [...tile.children].sort((a, b) => b.weight - a.weight || b.area - a.area));
}

// The rows of the text report, and the files or folders that hold most of the rest.
function causes(tile, sign) {
  if (tile.kind === "distribution") return [tile];
  if (tile.kind === "directory") {
    const most = tile.children.find((child) => sign * child.net > 0.6 * Math.abs(tile.net));
    return most && sign * tile.net > 0 ? causes(most, sign) : [tile];
  }
  return CONTAINERS.includes(tile.kind) ? tile.children.flatMap((child) => causes(child, sign)) : [tile];
}

function fullName(tile) {
  const { parent } = tile;
  const isInFolder = parent?.kind === "directory" && parent.parent?.kind === "directory";
  return isInFolder ? fullName(parent) + tile.name : tile.name;
}

// What is before the last space outside brackets, ahead of the parameters.
function withoutReturnType(name) {
  let depth = 0;
  let start = 0;
  for (let at = 0; at < name.length; at += 1) {
    const letter = name[at];
    if (!depth && (letter === "`" || name.startsWith("operator", at) || name.startsWith(" for ", at))) break;
    if (!depth && letter === "(" && at > start && !name.startsWith("decltype", start)) return name.slice(start);
    if ("<(".includes(letter)) depth += 1;
    else if (">)".includes(letter)) depth -= 1;
    else if (!depth && letter === " " && !name.startsWith("thunk", at + 1)) start = at + 1;
  }
  return name.includes("operator", start) && !name.includes(" for ") ? name.slice(start) : name;
}

// What the enclosing tiles already say is left out.
function shortName(tile) {
  if (tile.kind === "binary") return tile.name.split("/").pop().replace(/\.(cpython-|cp3|pypy)[\w-]+\./, ".*.");
  if (tile.kind === "artifact") return tile.name.replace(/^([^-]+)-([^-]+)-.*-(\w+)[\w.]*\.whl$/, tile.parent ? "$1 $2 $3" : "$1 $2");
  if (tile.kind === "data" || tile.kind === "file") return tile.name;
  if (tile.name.startsWith("[rest of ")) return "[rest]";
  const scopes = ancestors(tile).filter((outer) => !CONTAINERS.includes(outer.kind)).reverse();
  let name = tile.name.replace(/(\(anonymous namespace\)|`anonymous namespace')::/g, "");
  if (tile.kind === "symbol") name = withoutReturnType(name);
  for (const scope of scopes) {
    // Go writes module/package.function.
    if (name.startsWith(`${scope.name}.`) || name.startsWith(`${scope.name}/`)) name = name.slice(scope.name.length + 1);
    name = name.replaceAll(`${scope.name}::`, (found, at, text) => (/[\w:]/.test(text[at - 1] ?? "") ? found : ""));
  }
  return name || tile.name;
}

// An address is made of names rather than positions, so that a link outlives a rebuilt page.
function keyOf(name) {
  if (name.length <= LONGEST_KEY && /^[^|#]+$/.test(name)) return name;
  let hash = 0;
  for (let at = 0; at < name.length; at += 1) hash = (Math.imul(hash, 16777619) ^ name.charCodeAt(at)) >>> 0;
  return hash.toString(36);
}

function addressOf(tile) {
  const step = (inner) => {
    const twin = inner.parent.children.filter((other) => other.name === inner.name).indexOf(inner);
    return keyOf(inner.name) + (twin ? `#${twin}` : "");
  };
  return [...ancestors(tile), tile].slice(1).map(step).join("|");
}

// As far as the address still leads.
function tileAt(root, address) {
  let tile = root;
  for (const step of address.split("|")) {
    const [key, twin = 0] = step.split("#");
    const inner = tile.children.filter((child) => keyOf(child.name) === key).at(Number(twin));
    if (!inner) break;
    tile = inner;
  }
  return tile;
}

// Every word must be in the name. A name that is the query itself comes first, then the largest.
function searchTiles(root, query) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const words = query.split(/\s+/).map((word) => new RegExp(literal(word), "i"));
  const itself = new RegExp(`(^|::|/)${literal(query)}($|<>$|\\()`, "i");
  const [best, others] = [[], []];
  (function visit(tile) {
    for (const child of tile.children) {
      const name = child.kind === "file" ? fullName(child) : child.name;
      if (words.every((word) => word.test(name))) (itself.test(name) ? best : others).push(child);
      visit(child);
    }
  })(root);
  return [best, others].flatMap((tiles) => tiles.sort((a, b) => Math.abs(b.net) - Math.abs(a.net)));
}
