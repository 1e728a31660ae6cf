// What a tile is called: the shortest name that no sibling has.

const BRACKETS = /(operator ?(?:<=>|<<=?|>>=?|->\*?|[<>]=?|\(\)|,)|->|[<>()]|, ?)/;
const ANONYMOUS = /(\(anonymous namespace\)|`anonymous namespace')::/g;
const UNSPOKEN = /(?<=::)(__\d+|__cxx11|lts_\d+)::|\[abi:\w+\]/g; // inline namespaces and ABI tags
const SHORT = 32; // arguments of this length are shown even if they tell nothing apart

function fullName(tile) {
  const { parent } = tile;
  return parent?.kind === "directory" && parent.name.endsWith("/") ? fullName(parent) + tile.name : tile.name;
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

// `a<b, c<d>>::f(e)` has the texts `a<`, `>::f(` and `)`, around the lists [b, c<d>] and [e].
function takenApart(name) {
  const [texts, lists] = [[""], []];
  let depth = 0;
  for (const token of name.split(BRACKETS)) {
    const list = lists.at(-1);
    if (depth && (token === ">" || token === ")") && !(depth -= 1)) texts.push("");
    if (!depth) texts[texts.length - 1] += token;
    else if (depth === 1 && token[0] === ",") list.push("");
    else list[list.length - 1] += token;
    if ((token === "<" || token === "(") && (depth += 1) === 1) lists.push([""]);
  }
  return { name, texts, lists, outline: texts.join("") };
}

// Of names that differ only inside their brackets, each keeps the arguments that tell them apart.
function abridged(names, depth = 0) {
  const result = new Map();
  for (const alike of grouped([...new Set(names)].map(takenApart), (parts) => parts.outline)) {
    let known = alike.map(() => 0); // equal for names that nothing has told apart yet
    const tells = (column) => {
      const numbers = new Map();
      const before = new Set(known).size;
      known = column.map((text, n) => `${known[n]} ${text}`).map((key) => numbers.get(key) ?? numbers.set(key, numbers.size).get(key));
      return numbers.size > before;
    };
    const lists = alike[0].lists.map((_, at) => {
      const rows = alike.map((parts) => parts.lists[at] ?? []);
      const columns = Array.from({ length: rows.reduce((most, row) => Math.max(most, row.length), 0) }, (_, n) => {
        const column = rows.map((row) => row[n]);
        return tells(column) && (depth < 20 ? abridged(column.filter(Boolean), depth + 1) : new Map());
      });
      const told = (row) => row.map((text, n) => (columns[n] ? (columns[n].get(text) ?? text) : "…")).join(", ").replace(/…(, …)+/g, "…");
      return rows.map((row) => (row.join(", ").length <= SHORT ? row.join(", ") : told(row)));
    });
    alike.forEach(({ name, texts }, n) => result.set(name, texts.map((text, at) => text + (lists[at]?.[n] ?? "")).join("")));
  }
  return result;
}

// What the enclosing tiles already say is left out.
function withoutScopes(tile, scopes) {
  let name = tile.name.replace(ANONYMOUS, "");
  if (tile.kind === "symbol") name = withoutReturnType(name);
  name = name.replace(UNSPOKEN, "");
  for (const scope of scopes) {
    // Go writes module/package.function.
    if (name.startsWith(`${scope}.`) || name.startsWith(`${scope}/`)) name = name.slice(scope.length + 1);
    name = name.replaceAll(`${scope}::`, (found, at, text) => (/[\w:]/.test(text[at - 1] ?? "") ? found : ""));
  }
  return name || tile.name;
}

// Inside the tile of `vector<>`, `vector<std::byte>::at(…)` is `at of <byte>`.
function insideTemplate(name, template) {
  const { texts, lists } = takenApart(name);
  const parts = texts.map((text, at) => text + (lists[at]?.join(", ").replace(/\b\w+::(?=\w)/g, "") ?? ""));
  const whole = (from) => parts.slice(from).join("").replaceAll("(…)", "");
  const own = template.name.slice(0, -2).split("::").pop();
  if (texts[0] !== `${own}<`) return whole(0);
  const given = `${parts[0].slice(own.length)}>`;
  if (!texts[1]?.startsWith(">::")) return given === "<…>" ? whole(0) : whole(0).slice(own.length);
  return whole(1).slice(">::".length) + (given === "<…>" ? "" : ` of ${given}`);
}

function wheelNames(tile, siblings) {
  const fields = (name) => name.match(/^([^-]+)-([^-]+)-(?:\d[^-]*-)?([^-]+)-([^-]+)-([^-]+)\.whl$/)?.slice(1);
  if (!fields(tile.name)) return [];
  const [project, version, python, abi, platforms] = fields(tile.name);
  if (!tile.parent) return [`${project} ${version}`];
  const isOneRelease = siblings.every((other) => other.name.startsWith(`${project}-${version}-`) || !fields(other.name));
  const platform = platforms.split(".").find((tag) => tag.includes("universal")) ?? platforms.split(".")[0];
  const start = `${isOneRelease ? "" : `${project} ${version} `}${abi.startsWith(python) ? abi : abi === "abi3" ? `${python} abi3` : python}`;
  return [`${start} ${platform.replace(/^(\w+?linux|macosx)(_\d+_\d+|\d+)_/, "$1 ")}`, `${start} ${platform}`];
}

function binaryNames(tile) {
  const folders = tile.name.split("/");
  const paths = folders.map((_, n) => folders.slice(-n - 1).join("/"));
  const starred = (path) => path.replace(/\.(cpython-|cp3|pypy)[\w-]+\./, ".*.");
  return [starred(paths[0]), ...paths.flatMap((path) => [starred(path), path])];
}

function nameSiblings(tiles) {
  const { parent } = tiles[0];
  const scopes = ancestors(tiles[0]).filter((outer) => !CONTAINERS.includes(outer.kind)).map((outer) => outer.name).reverse();
  const plain = new Map(tiles.map((tile) => [tile, withoutScopes(tile, scopes)]));
  const brief = abridged(tiles.filter((tile) => tile.kind === "symbol").map((tile) => plain.get(tile)));
  const choices = (tile) => {
    if (tile.kind === "artifact") return wheelNames(tile, tiles);
    if (tile.kind === "binary" || (tile.kind === "row" && parent.kind === "download")) return binaryNames(tile);
    if (["data", "file", "row"].includes(tile.kind)) return [];
    if (tile.name.startsWith("[rest of ")) return ["[rest]"];
    const name = brief.get(plain.get(tile)) ?? plain.get(tile);
    return [parent?.kind === "template" ? insideTemplate(name, parent) : name, name, plain.get(tile)];
  };
  let unsettled = tiles.map((tile) => ({ tile, names: [...choices(tile), tile.name] }));
  while (unsettled.length) {
    const groups = grouped(unsettled, ({ tile, names }) => (tile.short = names.shift() ?? tile.name));
    unsettled = groups.filter((group) => group.length > 1).flat().filter(({ names }) => names.length);
  }
}

function shortName(tile) {
  if (tile.from || DIVISIONS.includes(tile.kind)) return tile.name;
  if (!tile.short) nameSiblings(tile.parent?.children ?? [tile]);
  return tile.short;
}
