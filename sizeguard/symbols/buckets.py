"""Group symbols by purpose, from the words of their qualified names."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from sizeguard.symbols.qualified import possible_identifiers, qualified_name

BucketRules = Mapping[str, Sequence[str] | re.Pattern[str]]

OTHER = "other"
_SERIALIZE = tuple(
    f"seriali{letter}{ending}" for letter in "zs" for ending in ("e", "er", "ed", "ing", "ation")
)
DEFAULT_BUCKETS: BucketRules = {
    "parse": ("parse", "parser", "parsed", "parsing", *(f"de{word}" for word in _SERIALIZE)),
    "serialize": _SERIALIZE,
    "size": ("size", "sizes"),
    "print": ("print", "printer", "printing", "debug string"),
}

_BATCH = 4096  # names
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
# Words that demangling spells out, and the mangled name abbreviates.
_ABBREVIATED = frozenset(
    _WORD.findall(
        "std string basic allocator istream ostream iostream anonymous namespace operator new "
        "delete co await void bool char short int long float double signed unsigned const wchar t"
    )
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def bucket_rows(names: Sequence[str], rules: BucketRules) -> dict[str, list[int]]:
    """Return the rows of `names` in each bucket. A row may be in several, or in none."""
    patterns = {name: rule for name, rule in rules.items() if isinstance(rule, re.Pattern)}
    phrases = {
        name: [words for words in map(words_of, rule) if words]
        for name, rule in rules.items()
        if not isinstance(rule, re.Pattern)
    }
    whole_words = {
        name: re.compile("|".join(f" {' '.join(words)} " for words in listed))
        for name, listed in phrases.items()
        if listed
    }
    every_phrase = [words for listed in phrases.values() for words in listed]
    rows: dict[str, list[int]] = {name: [] for name in rules}
    matched: dict[str, list[str]] = {}
    for row in range(len(names)) if patterns else _candidates(names, every_phrase):
        qualified = qualified_name(names[row])
        if qualified not in matched:
            words = f" {' '.join(words_of(qualified))} "
            matched[qualified] = [name for name, rule in whole_words.items() if rule.search(words)]
            matched[qualified] += [
                name for name, rule in patterns.items() if rule.search(qualified)
            ]
        for name in matched[qualified]:
            rows[name].append(row)
    return rows


def _candidates(names: Sequence[str], phrases: list[list[str]]) -> Iterable[int]:
    """Return the rows worth demangling: identifiers stand verbatim in a mangled name."""
    stems = set()
    for words in phrases:
        verbatim = [word for word in words if word.isascii() and word not in _ABBREVIATED]
        if not verbatim:
            return range(len(names))
        stems.add(max(verbatim, key=len))
    # Each needle is one pass over all the names, so related words share one.
    needles: list[str] = []
    for stem in sorted(stems, key=lambda stem: (len(stem), stem)):
        if not any(needle in stem for needle in needles):
            needles.append(stem[:7])
    found: set[int] = set()
    for first in range(0, len(names), _BATCH):
        found.update(first + row for row in _holding(names[first : first + _BATCH], needles))
    search = re.compile("|".join(map(re.escape, needles))).search
    return [row for row in sorted(found) if search(possible_identifiers(names[row]).lower())]


def _holding(names: Sequence[str], needles: list[str]) -> Iterator[int]:
    """One search through the joined names is much quicker than one in each."""
    text = "".join(names).encode("ascii", "replace").lower()
    ends = list(accumulate(map(len, names)))
    for needle in map(str.encode, needles):
        position = text.find(needle)
        while position >= 0:
            yield (row := bisect_right(ends, position))
            position = text.find(needle, ends[row])
