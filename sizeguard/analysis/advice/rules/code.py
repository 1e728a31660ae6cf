"""Rules about code that is there many times over."""

import re
from collections.abc import Iterator

from sizeguard.analysis.advice.fixes import folding_fix
from sizeguard.analysis.advice.result import Advice, Suggestion, total
from sizeguard.analysis.advice.similar_functions import (
    common_methods,
    heavy_templates,
    instances_of,
)
from sizeguard.analysis.advice.subject import Subject
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.qualified import family_of, owner_of
from sizeguard.system.wording import counted, short_size

_MANY = 8  # classes, or instances
_SMALLEST_METHOD, _HEAVY_INSTANCE, _MOST_FAMILIES = 48, 512, 3
_ALIKE = 2  # the factor by which copies of one method may differ from their median size
# Their templates are the same in every program, and not the reader's to change.
_RUNTIMES = ("std::", "__gnu_cxx::", "core::", "alloc::", "hashbrown::")
_LONE_CLASS = re.compile(r"<(?:class |struct )?(?:\w+::)+(\w+)>")


def repeated_method(subject: Subject) -> Iterator[Suggestion]:
    """Copies of about one size are boilerplate. Real overrides differ as their classes do."""
    names, sizes = subject.symbols.name, subject.symbols.size
    found = []
    for classes in common_methods(subject, _MANY):
        copies = sorted((sum(sizes[row] for row in rows), rows) for rows in classes)
        median = copies[len(copies) // 2][0]
        alike = [
            rows for size, rows in copies if median <= size * _ALIKE and size <= median * _ALIKE
        ]
        if median >= _SMALLEST_METHOD and len(alike) >= max(_MANY, len(copies) / 2):
            redundant = [row for rows in alike[1:] for row in rows]
            found.append((total(subject.removal(redundant)), len(alike), redundant))
    found = sorted((item for item in found if item[0] * 500 >= subject.shipped_size), reverse=True)
    claims = subject.removal(row for _, _, rows in found for row in rows)
    if total(claims) < max(2048, subject.shipped_size // 40):
        return
    methods = list(dict.fromkeys(owner_of(names[rows[0]]).path[-1] for _, _, rows in found))
    advice = Advice(
        rule="repeated-method",
        subject=", ".join(methods),
        saving=total(claims),
        certainty="estimate",
        evidence=f"{counted(len(methods), 'method is', 'methods are')} compiled out of line, at "
        f"about one size, in up to {max(count for _, count, _ in found):,} classes:",
        names=methods,
        fix="These come from protoc: set `option optimize_for = CODE_SIZE;` in the .proto files."
        if "_InternalSerialize" in methods
        else "Write each once: in a base class, or as an inline wrapper (a CRTP adapter) over one "
        "type-erased function.",
    )
    yield Suggestion(advice, claims)


def template_copies(subject: Subject) -> Iterator[Suggestion]:
    symbols, recipes = subject.symbols, subject.recipes
    small = recipes.optimize_for_size if recipes else "-Os"
    floor = max(8 << 10, subject.shipped_size // 60)
    for own, rows in sorted(heavy_templates(subject, floor), reverse=True)[:_MOST_FAMILIES]:
        family = family_of(symbols.name[rows[0]])[0]
        if family.startswith(_RUNTIMES):
            continue
        instances, count, is_exact = instances_of([symbols.name[row] for row in rows])
        if count < _MANY or own < _HEAVY_INSTANCE * count:
            continue
        if _specialized_by_hand(subject, family, instances):
            continue
        claims = subject.removal(rows)
        advice = Advice(
            rule="template-copies",
            subject=family,
            saving=total(claims),
            certainty="upper_bound",
            evidence=f"{'About ' * (not is_exact)}{count:,} instances of "
            f"{short_size(own / count)} on average:",
            names=[family],
            fix="Move what does not depend on the type into a plain function, or take `&dyn Trait`."
            if subject.is_rust
            else "Move what does not depend on the arguments into a plain function, or instantiate "
            f"for fewer types; `{small}` on these files helps too.",
            caveat="Shared code can be slower: measure it.",
        )
        yield Suggestion(advice, claims)


def identical_code(subject: Subject) -> Iterator[Suggestion]:
    copies, symbols, recipes = subject.binary.identical_code, subject.symbols, subject.recipes
    if not recipes or subject.is_go:  # Go's linker cannot fold
        return
    rows = [r for r in copies.rows if not (recipes.folding.by_compiler and symbols.exported[r])]
    claims = {"body": subject.removal(rows)["body"], "unnamed": {0: copies.unnamed_size}}
    if total(claims) < max(1024, subject.shipped_size // 100):
        return
    largest = sorted(rows, key=lambda row: -symbols.size[row])[:3]
    count = len(rows) + copies.unnamed_count
    fix = folding_fix(subject, recipes)
    advice = Advice(
        rule="identical-code",
        subject=subject.binary.path,
        saving=total(claims),
        certainty="estimate",
        evidence=f"{counted(count, 'function has', 'functions have')} the very bytes of another; "
        "in C++, a linker often folds three times as much.",
        names=list(dict.fromkeys(demangle(symbols.name[row]) for row in largest)),
        fix=fix.text,
        caveat=fix.caveat,
    )
    yield Suggestion(advice, claims)


def _specialized_by_hand(subject: Subject, family: str, instances: list[str]) -> bool:
    """Arguments that no other symbol names are tags, each with its own hand-written code."""
    own_name = family.removesuffix("<>").rpartition("::")[2]
    tags = [_LONE_CLASS.fullmatch(instance) for instance in instances[:: len(instances) // 4 or 1]]
    if not all(tags):
        return False
    others = "\n".join(name for name in subject.symbols.name if own_name not in name)
    return not any(tag[1] in others for tag in tags if tag)
