"""Who pulls symbols in: the answer first, then the chains, the matches and what is not seen."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.why.result import BinaryReasons, Chain, Link, Match, Puller, Why
from sizeguard.output.document import (
    Block,
    Heading,
    Line,
    Name,
    Row,
    Sheet,
    Span,
    Table,
    Toned,
    Words,
)
from sizeguard.output.views.common.marks import MARK, with_legend
from sizeguard.system.wording import counted, exact, short_size

_CHAINS_SHOWN, _LINKS_AT_EACH_END, _LONGEST_NAME = 3, 5, 100
_STARTS = {
    "export": "from an export",
    "start-up": "from an entry point, initializer or finalizer",
    "table": "from the function table",
    "unknown": "from code or data that nothing is seen to use",
}


def why_view(result: Why, top: int) -> list[Block]:
    shown, rest = result.binaries[:top], result.binaries[top:]
    several = len({found.artifact for found in shown}) > 1
    blocks = [block for found in shown for block in _binary(result.pattern, found, several)]
    for row in result.upkeep[:top]:
        takes = Name(result.pattern), f" takes {short_size(row.size)} of ", Name(row.path)
        blocks.append(Heading((*takes, " ", Name(f"({row.arch})"), f": {row.reason}."), 1))
    if rest:
        size = short_size(sum(found.size for found in rest))
        blocks.append(Line(f"{size} more in {counted(len(rest), 'binary', 'binaries')}."))
    if spots := list(dict.fromkeys(spot for found in shown for spot in found.blind_spots)):
        linker = "What would go assumes a linker that drops unused sections."
        blocks += [
            Heading("Not seen"),
            *(Line(Name(spot), 1) for spot in spots),
            Line(Toned(linker, "dim")),
        ]
    return with_legend(blocks)


def why_sheet(result: Why) -> Sheet:
    rows: list[Sequence[str | int]] = []
    for found in result.binaries:
        place = (found.artifact, found.path, found.arch)
        listed: list[tuple[str, Puller | Match, int]] = [
            *(("puller", row, row.reached_size) for row in found.pullers),
            *(("match", row, row.size) for row in found.matches),
        ]
        rows += [
            (*place, role, row.name, int(row.inferred), size, row.dominated_size, row.count)
            for role, row, size in listed
        ]
    rows += [
        (row.artifact, row.path, row.arch, "upkeep", result.pattern, 0, row.size, row.size, 1)
        for row in result.upkeep
    ]
    headers = ("role", "name", "inferred", "match_size", "dominated_size", "count")
    return Sheet(("artifact", "binary", "arch", *headers), rows)


def _binary(pattern: str, found: BinaryReasons, with_artifact: bool) -> Iterator[Block]:
    mark = MARK if found.inferred_size else ""
    place = f"{found.artifact}: {found.path}" if with_artifact else found.path
    takes = (Name(pattern), f" takes {mark}{short_size(found.size)} of ", Name(place))
    yield Heading((*takes, " ", Name(f"({found.arch})"), *_pulled_in(found), "."), 1)
    yield Line(
        f"{counted(found.match_count, 'match', 'matches')}. "
        f"With all that nothing else uses: {mark}{short_size(found.dominated_size)}."
    )
    if found.pullers:
        rows: list[Row] = [
            (
                _row_name(puller),
                mark + short_size(puller.reached_size),
                mark + short_size(puller.dominated_match_size),
                _bytes(puller, puller.dominated_size),
            )
            for puller in found.pullers
        ]
        title = "Also used by" if found.is_kept_by_exports else "Pulled in by"
        headers = (title, "Reaches", "Keeps alone", "Bytes that go with it")
        yield Table(headers, "lrrr", rows + _more(found.puller_count, found.pullers, 3))
    yield Heading("Shortest chains")
    for chain in found.chains[:_CHAINS_SHOWN]:
        ways = f", by {chain.count:,} ways like this" * (chain.count > 1)
        yield Line(f"To {mark}{short_size(chain.size)}, {_STARTS[chain.start]}{ways}:")
        yield from _links(chain)
    if (more := found.chain_count - len(found.chains[:_CHAINS_SHOWN])) > 0:
        yield Line(Toned(f"and {counted(more, 'other chain')}", "dim"))
    rows = [(_row_name(m), _bytes(m, m.size), _bytes(m, m.dominated_size)) for m in found.matches]
    headers_of_matches = ("Match", "Bytes", "Bytes that go with it")
    yield Table(headers_of_matches, "lrr", rows + _more(found.match_count, found.matches, 2))
    if found.unexplained_size:
        text = "of this binary has no chain: it is unused, or used in a way that is not seen."
        yield Line(Toned(f"{short_size(found.unexplained_size)} {text}", "dim"))


def _pulled_in(found: BinaryReasons) -> Words:
    if found.is_kept_by_exports:
        exports = counted(found.export_count, "export") if found.export_count > 1 else "export"
        mostly = "mostly " * (found.exported_size < found.size)
        return (f", and is {mostly}kept by its {exports}",)
    if not found.pullers:
        return (f", and is reached {_STARTS[found.chains[0].start]}",) if found.chains else ()
    first = found.pullers[0]
    others = found.puller_count - first.count
    rest = f" and {counted(others, 'other function')}" if others > 0 else ""
    return (", and is pulled in by ", *_name(first), rest)


def _links(chain: Chain) -> Iterator[Block]:
    left_out = len(chain.links) - 2 * _LINKS_AT_EACH_END
    for index, link in enumerate(chain.links):
        if left_out < 2 or not 0 <= index - _LINKS_AT_EACH_END < left_out:
            yield Line(("→ " if index else "", *_name(link), *_landmarks(link)), 1)
        elif index == _LINKS_AT_EACH_END:
            yield Line(Toned(f"→ {left_out:,} more", "dim"), 1)


def _name(link: Link) -> Words:
    count = f" ({link.count:,} pieces)" if link.count > 1 else ""
    return (MARK if link.inferred else "", Name(link.name, _LONGEST_NAME), count)


def _row_name(link: Link) -> Words:
    is_one = link.count == 1 and link.address is not None
    return (*_name(link), Toned(f" at {link.address:#x}", "dim")) if is_one else _name(link)


def _landmarks(link: Link) -> Iterator[Span]:
    """What to look for in a disassembly, and in the source."""
    if link.address is not None:
        yield Toned(f"{', one' * (link.count > 1)} at {link.address:#x}", "dim")
    if link.text:
        yield from (Toned(", uses ", "dim"), Name(f'"{link.text}"'))


def _bytes(link: Link, size: int) -> str:
    """Which pieces a row holds is inferred, and so is their sum."""
    return MARK * (link.inferred and link.count > 1) + exact(size)


def _more(total: int, shown: Sequence[Link], blanks: int) -> list[Row]:
    count = total - sum(link.count for link in shown)
    return [(Toned(f"{count:,} more", "dim"), *[""] * blanks)] if count > 0 else []
