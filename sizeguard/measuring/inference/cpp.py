"""What C and C++ leave behind: type information, and the names and paths in assertions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from zlib import crc32

import numpy as np

from sizeguard.measuring.inference.clues import LAMBDA, Clue
from sizeguard.measuring.passes.type_info import types_of
from sizeguard.measuring.program.image import Image, once
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, expanded
from sizeguard.snapshot.evidence import (
    FUNCTION_NAME,
    IMPORT,
    PANIC_LOCATION,
    TYPE_INFORMATION,
    Kind,
    Rank,
)
from sizeguard.snapshot.model import Evidence
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import RUNTIMES, STANDARD_LIBRARY, feature_of
from sizeguard.symbols.patterns import unbracketed
from sizeguard.symbols.qualified import ANONYMOUS, Owner, namespace_name, owner_of
from sizeguard.system.arrays import distinct
from sizeguard.system.grouping import grouped

_MOST_SHARERS = 32  # beyond this, a name or type is a helper's that is inlined everywhere
_LONGEST_TEXT = 160
_TYPE_WORDS = re.compile(r"^(?:vtable for|const) |::`vftable.*")
# GCC's library words its errors as `vector::reserve`, which looks like `__FUNCTION__`.
_LIBRARY_ERROR = re.compile(
    r"(?:basic_\w+|string_view|vector|deque|(?:forward_)?list|array|bitset|(?:unordered_)?map"
    r"|locale|ios_base|random_device)::|\w+::_[MS]_"
)
_ARGUMENTS = re.compile(r"<[^<>]*>")
_END = re.compile(r"(?:\)(?: const)?(?: &+)?|::[\w~]+|>)$")
_HEAD = re.compile(r"(?:[\w:*&]+ ){0,5}[*&]*\w+(?:::[\w~]+)+")


def _evidence(kind: Kind, owner: Owner, text: str) -> Evidence | None:
    path = [name for name in owner.path if name != ANONYMOUS]
    if not path or (len(path) == 1 and not owner.is_type):
        return None
    family, brackets, _ = "::".join(path).partition("<>")
    first = namespace_name(path[0].removesuffix("<>"))
    if not first:  # a lambda outside any function
        return None
    feature = feature_of(text) if first in RUNTIMES else None
    return Evidence(kind.name, first, feature or family + brackets, _shortened(text))


def _shortened(text: str) -> str:
    """Instances of a template must stay apart, however long their common start."""
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:_LONGEST_TEXT]}… #{crc32(text.encode()):08x}"


@once
def _classes(image: Image) -> list[Evidence | None]:
    """The class of each object of type information. A class's objects share the work."""

    @cache
    def of_class(name: str) -> Evidence | None:
        owner = owner_of(name)._replace(is_type=True)
        return _evidence(TYPE_INFORMATION, owner, _TYPE_WORDS.sub("", demangle(name)))

    return [of_class(_table_name(name)) for name in types_of(image).names]


def _table_name(name: str) -> str:
    if name.startswith("_Z"):
        return "_ZTV" + name[4:]
    if name.startswith("??_R0"):
        return f"??_7{name[8:-2]}6B@"
    return "??_7" + name[5:] if name.startswith("??_R4") else name


def virtual_functions(program: Program) -> Iterator[Clue]:
    """A function in several tables is inherited, so it goes with the class nearest to the root."""
    image = program.image
    types, classes = types_of(image), _classes(image)
    for row, evidence in zip(program.rows_at(types.addresses).tolist(), classes, strict=True):
        if evidence:
            yield Clue([row] * (row != NOWHERE), evidence, TYPE_INFORMATION.rank)
    tables, within = expanded(np.where(types.depths == NOWHERE, 0, types.sizes // image.word_size))
    rows = program.rows_at(image.pointers_at(types.addresses[tables] + within * image.word_size))
    wanted = program.has(program.is_nameless, rows)
    by_function = defaultdict(list)
    for row, table in zip(rows[wanted].tolist(), tables[wanted].tolist(), strict=True):
        if evidence := classes[table]:
            by_function[row].append((types.depths[table], evidence))
    for row, found in by_function.items():
        least = min(depth for depth, _ in found)
        roots = {evidence for depth, evidence in found if depth == least}
        if len({evidence.owner for evidence in roots}) == 1:
            yield Clue([row], min(roots, key=lambda evidence: evidence.text), TYPE_INFORMATION.rank)


def users_of_types(program: Program) -> Iterator[Clue]:
    """A constructor stores its class's table, and so does whatever it was inlined into."""
    types, classes = types_of(program.image), _classes(program.image)
    sources, targets, _, _ = program.edges
    objects = np.full(program.count + 1, NOWHERE)
    objects[program.rows_at(types.addresses)] = np.arange(len(types.names))
    objects[NOWHERE] = NOWHERE
    used = program.is_function[sources] & (objects[targets] != NOWHERE)
    pairs = sorted(set(zip(objects[targets[used]].tolist(), sources[used].tolist(), strict=True)))
    for index, users in grouped(pairs, lambda pair: pair[0]).items():
        rows = [row for _, row in users]
        if not (evidence := classes[index]):
            continue
        if evidence.owner in RUNTIMES:
            if feature_of(evidence.scope):
                yield Clue(rows, evidence, Rank.FEATURE)
        elif LAMBDA.search(demangle(types.names[index])):
            continue  # a wrapper around a lambda is made by whoever wrote the lambda
        elif types.depths[index] != NOWHERE and len(rows) <= _MOST_SHARERS:
            yield Clue(rows, evidence, Rank.USE)


def function_names(program: Program) -> Iterator[Clue]:
    """`__PRETTY_FUNCTION__`, and Microsoft's `__FUNCTION__` and `__FUNCSIG__`."""
    for text, rows in program.texts:
        if "::" not in text or len(rows) > _MOST_SHARERS or _LIBRARY_ERROR.match(text):
            continue
        spelled = text.partition(" [")[0].replace("{anonymous}::", "").replace(ANONYMOUS + "::", "")
        bare = unbracketed(spelled, _ARGUMENTS).replace("`anonymous-namespace'::", "")
        head, bracket, _ = bare.partition("(")
        # A bare name could be an assertion's own words, except from Microsoft's compiler.
        is_whole = " " in head if bracket else program.image.tables.base and " " not in head
        if is_whole and _END.search(spelled) and _HEAD.fullmatch(head):
            path = head.rpartition(" ")[2].lstrip("*&").split("::")
            evidence = _evidence(FUNCTION_NAME, Owner(tuple(path)), text)
            if evidence and evidence.owner not in RUNTIMES:
                yield Clue(rows, evidence, FUNCTION_NAME.rank)


def without_rust_literals(clues: list[Clue]) -> list[Clue]:
    """Rust's macros write texts such as `Type::field`, which look like Microsoft's `__FUNCTION__`.

    Its texts have no end mark either, so adjacent ones run together into new names. Beside Rust,
    a bare name therefore counts only if a class or a whole signature shows its namespace too.
    """
    found = [clue.evidence for clue in clues]
    if not any(e.traits is PANIC_LOCATION for e in found):
        return clues
    bare = {e for e in found if e.traits is FUNCTION_NAME and e.text.startswith(e.owner)}
    shown = {
        e.owner for e in found if e.traits in (TYPE_INFORMATION, FUNCTION_NAME) and e not in bare
    }
    return [clue for clue in clues if clue.evidence not in bare or clue.evidence.owner in shown]


def library_features(program: Program) -> Iterator[Clue]:
    """A large part of the standard library gives itself away by the helpers that it imports."""
    sources, _, _, imports = program.edges
    used = (imports != NOWHERE) & program.is_nameless[sources]
    pairs = distinct(imports[used] * program.count + sources[used])
    imports, users = np.divmod(pairs, program.count or 1)
    ends = np.searchsorted(imports, np.arange(len(program.image.pointers.imports) + 1))
    for index, name in enumerate(program.image.pointers.imports):
        if feature := feature_of(name):
            evidence = Evidence(IMPORT.name, STANDARD_LIBRARY, feature, _shortened(demangle(name)))
            yield Clue(users[ends[index] : ends[index + 1]].tolist(), evidence, IMPORT.rank)
