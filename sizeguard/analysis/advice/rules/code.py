"""Rules about code that is there many times over."""

import re
from collections.abc import Iterator

from sizeguard.analysis.advice.download import GPU_CLAIM
from sizeguard.analysis.advice.result import Suggestion, total
from sizeguard.analysis.advice.similar_functions import (
    common_methods,
    heavy_templates,
    instances_of,
)
from sizeguard.analysis.advice.subject import Subject
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.qualified import family_of, owner_of
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, short_size
from sizeguard.toolchains import Tools
from sizeguard.toolchains.linkers import Folding

_MANY = 8  # classes, or instances
_SMALLEST_METHOD, _HEAVY_INSTANCE, _MOST_FAMILIES = 48, 512, 3
_ALIKE = 2  # the factor by which copies of one method may differ from their median size
# Their templates are the same in every program, and not the reader's to change.
_RUNTIMES = ("std::", "__gnu_cxx::", "core::", "alloc::", "hashbrown::")
_LONE_CLASS = re.compile(r"<(?:class |struct )?(?:\w+::)+(\w+)>")
# Code with a suffix, as for sm_90a, uses instructions that other GPUs lack.
_PLAIN_ARCH = re.compile(r"sm_([1-9][0-9]{1,3})")
_TEGRA = (32, 53, 62, 72, 87, 101, 110)  # these run only code that was built for them
_ALIKE_ARCH = 1.5  # code that is larger by more than this has kernels of its own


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
    yield Suggestion(
        subject=", ".join(methods),
        claims=claims,
        evidence=f"{counted(len(methods), 'method is', 'methods are')} compiled out of line, at "
        f"about one size, in up to {max(count for _, count, _ in found):,} classes:",
        names=methods,
        fix="These come from protoc: set `option optimize_for = CODE_SIZE;` in the .proto files."
        if "_InternalSerialize" in methods
        else "Write each once: in a base class, or as an inline wrapper (a CRTP adapter) over one "
        "type-erased function.",
    )


def template_copies(subject: Subject) -> Iterator[Suggestion]:
    symbols, tools = subject.symbols, subject.tools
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
        yield Suggestion(
            subject=family,
            claims=subject.removal(rows),
            certainty="upper_bound",
            evidence=f"{'About ' * (not is_exact)}{count:,} instances of "
            f"{short_size(own / count)} on average:",
            names=[family],
            fix=tools.language.share_instances.format(small=tools.optimize_for_size),
            caveat="Shared code can be slower: measure it.",
        )


def identical_code(subject: Subject) -> Iterator[Suggestion]:
    copies, symbols, tools = subject.binary.identical_code, subject.symbols, subject.tools
    if not tools.linker or not tools.language.can_fold:
        return
    folding = tools.linker.folding(subject.binary.toolchain)
    rows = [row for row in copies.rows if not (folding.by_compiler and symbols.exported[row])]
    claims = {"body": subject.removal(rows)["body"], "unnamed": {0: copies.unnamed_size}}
    if total(claims) < max(1024, subject.shipped_size // 100):
        return
    largest = sorted(rows, key=lambda row: -symbols.size[row])[:3]
    count = len(rows) + copies.unnamed_count
    yield Suggestion(
        subject=subject.binary.path,
        claims=claims,
        evidence=f"{counted(count, 'function has', 'functions have')} the very bytes of another; "
        "in C++, a linker often folds three times as much.",
        names=list(dict.fromkeys(demangle(symbols.name[row]) for row in largest)),
        fix=_folding_fix(tools, folding),
        caveat=folding.caveat,
    )


def _folding_fix(tools: Tools, folding: Folding) -> str:
    if folding.command:
        return f"Run `{folding.command}` on it."
    if folding.compile and tools.language.takes_c_flags:
        return f"Compile with `{folding.compile}` and link with `{folding.link}`."
    setting = tools.setting("fold") if folding.by_compiler else ""
    return setting or f"{tools.language.linking_with(folding.link)}."


def gpu_architectures(subject: Subject) -> Iterator[Suggestion]:
    """A GPU runs machine code of its own major version and any minor version up to its own."""
    gpu = subject.binary.gpu or []
    sizes = {
        int(match[1]): code.size for code in gpu if (match := _PLAIN_ARCH.fullmatch(code.arch))
    }
    majors = grouped(sorted(sizes.keys() - _TEGRA), lambda number: number // 10)
    covered = {
        number: oldest
        for oldest, *later in majors.values()
        for number in later
        if sizes[number] <= _ALIKE_ARCH * sizes[oldest]
    }
    claims = {f"{GPU_CLAIM}sm_{number}": {0: sizes[number]} for number in covered}
    if total(claims) < max(1024, subject.shipped_size // 100):
        return
    pairs = ", ".join(f"sm_{number} by sm_{oldest}" for number, oldest in covered.items())
    flags = ", ".join(f"`code=sm_{number}`" for number in covered)
    yield Suggestion(
        subject=", ".join(f"sm_{number}" for number in covered),
        claims=claims,
        evidence=f"It holds {short_size(sum(code.size for code in gpu))} of GPU code for "
        f"{counted(len(gpu), 'architecture')}, of which some are covered by an older one: {pairs}.",
        fix=f"Drop nvcc's `-gencode` options with {flags}, or those numbers from "
        "`CMAKE_CUDA_ARCHITECTURES` or `TORCH_CUDA_ARCH_LIST`.",
        caveat="Those GPUs then run the older code, which can be slower. Keep an architecture "
        "whose own instructions you use, such as FP8 on sm_89.",
    )


def _specialized_by_hand(subject: Subject, family: str, instances: list[str]) -> bool:
    """Arguments that no other symbol names are tags, each with its own hand-written code."""
    own_name = family.removesuffix("<>").rpartition("::")[2]
    tags = [_LONE_CLASS.fullmatch(instance) for instance in instances[:: len(instances) // 4 or 1]]
    if not all(tags):
        return False
    others = "\n".join(name for name in subject.symbols.name if own_name not in name)
    return not any(tag[1] in others for tag in tags if tag)
