// Search, which takes a name in any of the ways that the terminal prints it.

const GAP = /[*…]|\.{3}/; // stands for any text
const REMARK = /( used by .*| v?\d[\w.+-]*( → \S+)?| [\d,]+ (files?|strings)| slice|:\d+)$/; // what is printed after a name
const ALIASES = new Map(Object.entries(data.aliases).map(([words, names]) => [words.toLowerCase(), names]));

const pattern = (text) => new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");

// As `--by template` prints it: `std::vector<>::clear`.
function familyOf(tile) {
  const { outline } = takenApart(withoutReturnType(tile.name.replace(ANONYMOUS, "")));
  return outline.replace(UNSPOKEN, "");
}

// Whether the name, or its end from a scope or folder on, is these pieces with gaps between them.
function endsAs(name, pieces) {
  let end = name.length;
  for (const piece of pieces.toReversed()) {
    const at = name.lastIndexOf(piece, end - piece.length);
    if (at < 0 || at + piece.length > end || (end === name.length && piece && at + piece.length < end)) return false;
    end = piece ? at : end - 1;
  }
  return !pieces[0] || end === 0 || name[end] === "." || ":/".includes(name[end - 1]);
}

// Every word must be in the name. A name that is the query itself comes first, then the largest.
function matching(root, query, isOpened) {
  const wanted = query.toLowerCase();
  const pieces = wanted.split(GAP);
  const words = pieces.flatMap((piece) => piece.split(/\s+/)).filter(Boolean).map(pattern);
  const identifiers = (wanted.match(/\w+/g) ?? []).map(pattern); // a quick test, before a name is parsed
  const family = wanted.replace(ANONYMOUS, "").replace(UNSPOKEN, "");
  const familyWords = /::|<>/.test(wanted) ? family.split(GAP).flatMap((piece) => piece.split(/\s+/)).map(pattern) : null;
  const rankOf = (tile) => {
    const name = fullName(tile);
    const isLiteral = words.every((word) => word.test(name));
    const isSymbol = familyWords && tile.kind === "symbol" && (isLiteral || identifiers.every((word) => word.test(name)));
    const outline = isSymbol ? familyOf(tile).toLowerCase() : "";
    if (!isLiteral && !(outline && familyWords.every((word) => word.test(outline)))) return -1;
    if (name === query) return 0;
    const lower = name.toLowerCase();
    if (lower === wanted || (tile.kind === "directory" && [`${wanted}/`, wanted.replace(/\*$/, "")].includes(lower))) return 1;
    if (tile.kind === "directory" && wanted.endsWith("/") && lower.startsWith(wanted) && !fullName(tile.parent).toLowerCase().startsWith(wanted)) return 1;
    const bare = (text) => text.replace(/(<>)?(\([^()]*\))?( const)?$/, "");
    const isEnd = endsAs(lower, pieces) || endsAs(bare(lower.slice(-400)), pieces) || (outline && endsAs(bare(outline), bare(family).split(GAP)));
    return isEnd ? 2 : 3;
  };
  const found = [];
  (function visit(tile, isAside) {
    const rank = DIVISIONS.includes(tile.kind) ? -1 : rankOf(tile);
    // A row of another division is listed only if it is what was asked for.
    if (rank >= 0 && !(isAside && rank > 2)) found.push({ tile, rank, isAside });
    if (!isOpened(tile)) return;
    for (const child of tile.children) visit(child, isAside);
    for (const division of tile.divisions) visit(division, true);
  })(root, false);
  const onMap = new Set(found.filter(({ isAside }) => !isAside).map(({ tile }) => fullName(tile)));
  return found.filter(({ tile, isAside }) => !isAside || !onMap.has(tile.name)).sort((a, b) => a.rank - b.rank || a.isAside - b.isAside || Math.abs(b.tile.net) - Math.abs(a.tile.net));
}

// `isNear` if nothing has the name, and these are the scope or folder that it would lie in.
function searchTiles(root, query, isOpened = () => true) {
  const exactly = (names) => names.flatMap((name) => matching(root, name, isOpened).filter(({ rank }) => !rank));
  const bare = query.replace(/^(↳ *)?((the|their|mostly) )?((new|removed) )?(~ ?|\.\/)?/i, "") || query;
  const unspoken = bare.replace(ANONYMOUS, "").replace(UNSPOKEN, "");
  const readings = [...new Set([query, bare, unspoken, bare.replace(REMARK, "")])].filter(Boolean);
  const meant = exactly(readings.map((text) => ALIASES.get(text.toLowerCase())).find(Boolean) ?? []);
  meant.sort((a, b) => a.isAside - b.isAside || Math.abs(b.tile.net) - Math.abs(a.tile.net));
  // `~Parser` is a destructor, unless a whole row is called `Parser`.
  const level = ([best]) => (best ? best.rank + best.isAside / 2 : Infinity);
  const found = readings.map((text) => matching(root, text, isOpened)).reduce((best, other) => (level(other) < level(best) ? other : best));
  const tiles = [...new Set([...meant, ...found].map(({ tile }) => tile))];
  if (tiles.length) return { tiles, isNear: false };
  const steps = takenApart(withoutReturnType(bare)).outline.replace(UNSPOKEN, "").split(/(?=::)|(?<=\/)/).slice(0, 12);
  const near = [];
  while (!near.length && steps.pop() && steps.length) near.push(...exactly([steps.join("")]).filter(({ isAside }) => !isAside));
  return { tiles: near.map(({ tile }) => tile), isNear: near.length > 0 };
}
