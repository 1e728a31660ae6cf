"""Rules that read a binary's bytes, and so need no names."""

from collections.abc import Iterator

from sizeguard.analysis.advice.result import Claims, Suggestion, total
from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.compare.builds import looks_unoptimized, unoptimized_share
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.wording import counted, short_size

_LEAST_WASTE, _MOST_NAMED = 4096, 3
# Most of the gain is small functions that are inlined away, so their number predicts it best.
# Fitted to the test libraries. Four published ones gained from nothing to twice the prediction.
_GAIN_PER_FUNCTION, _GAIN_PER_BYTE, _MOST_GAIN = 120, 0.1, 0.9
_OF_FUNCTIONS = (ByteClass.CODE, ByteClass.UNWIND, ByteClass.RELOCATIONS, ByteClass.DYNAMIC_SYMBOLS)


def duplicate_data(subject: Subject) -> Iterator[Suggestion]:
    tables, tools = subject.binary.repeated_data, subject.tools
    wasted = sum(table.wasted for table in tables)
    if wasted < max(_LEAST_WASTE, subject.shipped_size // 100):
        return
    largest = tables[0]
    names = [
        name for table in tables[:_MOST_NAMED] for name in table.names or [f"data {table.begins}…"]
    ]
    flag = tools.linker.drop_definitions if tools.linker else ""
    copies = f"{largest.copies:,} copies of {short_size(largest.size)}"
    yield Suggestion(
        subject=subject.binary.path,
        claims={"repeated data": {0: wasted}},
        evidence=f"{counted(len(tables), 'constant table is', 'constant tables are')} stored more "
        f"than once, {'at worst ' * (len(tables) > 1)}in {copies}:",
        names=list(dict.fromkeys(names)),
        fix=tools.language.define_once.format(link=f" Link with `{flag}`." if flag else ""),
        caveat=None
        if all(table.names for table in tables[:_MOST_NAMED])
        else "A table without a symbol is shown by its first bytes; `--debug-file` may name it.",
    )


def unoptimized(subject: Subject) -> Iterator[Suggestion]:
    found, tools, linker = subject.binary.unoptimized, subject.tools, subject.tools.linker
    if found is None or linker is None or not looks_unoptimized(subject.binary):
        return
    taken = found.size + found.overhead
    likely = found.count * _GAIN_PER_FUNCTION + found.size * _GAIN_PER_BYTE
    fix = (tools.is_vendored and tools.language.optimize_vendored) or tools.language.optimize
    setting = tools.setting("release", linker.optimize)
    yield Suggestion(
        subject=subject.binary.path,
        claims=_spread(subject, int(min(likely, taken * _MOST_GAIN))),
        evidence=f"An estimated {unoptimized_share(subject.binary):.0%} of its code looks "
        f"unoptimized: about {counted(found.count, 'function')}, {short_size(taken)} with their "
        "tables, mostly begin by storing their arguments on the stack.",
        fix=fix.format(on=linker.optimize, off=linker.do_not_optimize, setting=setting),
        caveat="This is inferred from a sample of the machine code. The gain may be about twice "
        "this, or nothing where the compiler unrolls many loops: then try "
        f"`{tools.optimize_for_size}`.",
    )


def _spread(subject: Subject, saving: int) -> Claims:
    """Which functions shrink is not known, so each gives its share. Overlaps then count once."""
    whole = sum(subject.binary.classes[kind] for kind in _OF_FUNCTIONS)
    functions = (row for row, part in enumerate(subject.symbols.part) if part in subject.code_parts)
    claims = {
        kind: {row: size * saving // whole for row, size in rows.items()}
        for kind, rows in subject.removal(functions).items()
    }
    return claims | {"unnamed": {0: saving - total(claims)}}
