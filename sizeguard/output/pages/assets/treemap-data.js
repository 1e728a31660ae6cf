// The tree of tiles: its figures and addresses.

const DIVISIONS = ["division", "download"]; // other ways to divide their parent, and no part of it
const CONTAINERS = ["all", "artifact", "distribution", "binary", "directory", ...DIVISIONS];
const STATUS = { 1: "gone", 2: "new" }; // by the builds that have a tile
const NONE = [];
const LONGEST_KEY = 48;

const spelled = (text) => text.replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const sum = (tiles, key) => tiles.reduce((total, tile) => total + tile[key], 0);
const ancestors = (tile) => (tile.parent ? [...ancestors(tile.parent), tile.parent] : []);
const change = (bytes) => signed(bytes, shortSize(bytes)).replace("-", "−");
const percent = (part, whole) => (part < whole / 1000 ? "<0.1%" : `${((100 * part) / whole).toFixed(1)}%`);
const divisionOf = (tile) => [tile, tile.parent].find((outer) => DIVISIONS.includes(outer?.kind));
const unitOf = (tile) => (divisionOf(tile)?.kind === "download" ? "download" : data.isPacked ? "installed" : "");
const bytesWord = (tile) => `${unitOf(tile)} bytes`.trim();

// The size of a file is exact, whoever owns its bytes. The space keeps the mark apart from a minus.
const isInferred = (tile) => tile.inferred > 0 && tile.kind !== "unnamed" && !CONTAINERS.includes(tile.kind);
const plainAmount = (tile) => (data.isDiff ? change(tile.net) : shortSize(tile.net));
const amount = (tile) => (isInferred(tile) ? (data.isDiff ? "~ " : "~") : "") + plainAmount(tile);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return [...groups.values()];
}

async function loadTiles() {
  return unpack(await inflated(data.tiles), null);
}

function unpack([name, kind, grown, shrunk, children, inferred, builds, divisions = NONE], parent) {
  const net = grown - shrunk;
  const status = (data.isDiff && STATUS[builds]) || "";
  const tile = { name, kind, grown, shrunk, net, area: grown + shrunk, weight: Math.abs(net), inferred, status, parent, children, divisions };
  if (divisions.length) tile.divisions = divisions.map((division) => unpack(division, tile));
  if (!children.length) return tile;
  tile.children = children.map((child) => unpack(child, tile));
  // A binary makes room for all its rows, so that one scale holds for the rows of every binary.
  if (CONTAINERS.includes(kind) && parent?.kind !== "directory") tile.weight = sum(tile.children, "weight");
  return tile;
}

function largestFirst(tile) {
  return (tile.ranked ??= [...tile.children].sort((a, b) => b.weight - a.weight || b.area - a.area));
}

const within = (tile) => [...tile.children, ...tile.divisions];

// An address is made of names rather than positions, so that a link outlives a rebuilt page.
function keyOf(name) {
  if (name.length <= LONGEST_KEY && /^[^|#]+$/.test(name)) return name;
  let hash = 0;
  for (let at = 0; at < name.length; at += 1) hash = (Math.imul(hash, 16777619) ^ name.charCodeAt(at)) >>> 0;
  return hash.toString(36);
}

function addressOf(tile) {
  const step = (inner) => {
    const twin = within(inner.parent).filter((other) => other.name === inner.name).indexOf(inner);
    return keyOf(inner.name) + (twin ? `#${twin}` : "");
  };
  return [...ancestors(tile), tile].slice(1).map(step).join("|");
}

// As far as the address still leads.
function tileAt(root, address) {
  let tile = root;
  for (const step of address.split("|")) {
    const [key, twin = 0] = step.split("#");
    const inner = within(tile).filter((child) => keyOf(child.name) === key).at(Number(twin));
    if (!inner) break;
    tile = inner;
  }
  return tile;
}
