"""GPU code as rows, and what changed in it. Nothing here imports numpy."""

from collections import Counter
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from sizeguard.analysis.breakdown.details import largest_parts
from sizeguard.analysis.compare.result import Cause, Component, largest_change_first
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.model import Binary, GpuShare, Group, arch_order
from sizeguard.symbols.qualified import family_of


def gpu_row_name(arch: str) -> str:
    return f"GPU {arch}" + " (PTX)" * arch.startswith("compute_")


def archs_of(binary: Binary | None) -> list[str]:
    return [code.arch for code in (binary.gpu or () if binary else ())]


def _kernel_count(binary: Binary, arch: str) -> int:
    """0 if their names were not read."""
    sizes = binary.gpu_kernels.sizes.get(arch, []) if binary.gpu_kernels else []
    return len(sizes) - sizes.count(0)


def gpu_rows(binary: Binary, shares: Iterable[GpuShare]) -> list[Group]:
    sizes: Counter[str] = Counter()
    for share in shares:
        sizes[share.arch] += share.size
    return [
        Group(gpu_row_name(arch), size, True, size, 0, _kernel_count(binary, arch) or 1)
        for arch, size in sizes.items()
    ]


def with_kernel_counts(row: Cause, binaries: Iterable[Binary]) -> Cause:
    """For a row of `gpu_rows`. Where kernels were not read, a build has only the row or not."""
    if all(binary.gpu_kernels for binary in binaries):
        return replace(row, counts="kernel")
    return replace(row, old_count=min(row.old_count, 1), new_count=min(row.new_count, 1))


def arch_changes(old: Binary, new: Binary) -> list[Component]:
    """Empty if either was not measured."""
    if not knows(old, new).gpu_shares:
        return []
    before, after, kind = set(archs_of(old)), set(archs_of(new)), "GPU architecture"
    added, removed = (sorted(archs, key=arch_order) for archs in (after - before, before - after))
    changes = [Component(kind, arch, None, "") for arch in added]
    return changes + [Component(kind, arch, "", None) for arch in removed]


def kernel_notes(old: Binary | None, new: Binary, rows: Iterable[Cause]) -> dict[str, str]:
    """By row: the kernel that changed most, for each architecture that both builds have."""
    shared, wanted = set(archs_of(old)) & set(archs_of(new)), {row.name for row in rows}
    return {
        gpu_row_name(arch): f"most in {row.name}"
        for arch in shared
        if gpu_row_name(arch) in wanted
        for row in _kernel_changes(old, new, [arch], 1)
    }


def kernel_changes(old: Binary | None, new: Binary | None, most: int) -> list[Cause]:
    """In unpacked bytes. A new architecture adds to every kernel, so it is left out."""
    before, after = set(archs_of(old)), set(archs_of(new))
    archs = before & after if before and after else before | after
    return _kernel_changes(old, new, _machine_code_first(archs), most)


def largest_kernels(binary: Binary) -> list[Cause]:
    """By template, in unpacked bytes over all architectures."""
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for name, size in _weights(binary, _machine_code_first(archs_of(binary))).items():
        family = family_of(name)[0]
        sizes[family] += size
        counts[family] += 1
    rows = (Cause(name=k, old=0, new=n, delta=n, new_count=counts[k]) for k, n in sizes.items())
    return sorted(rows, key=largest_change_first)


def _machine_code_first(archs: Collection[str]) -> list[str]:
    """PTX is text, whose length says little beside machine code."""
    return [arch for arch in archs if arch.startswith("sm_")] or [*archs]


def _kernel_changes(
    old: Binary | None, new: Binary | None, archs: Collection[str], most: int
) -> list[Cause]:
    if any(b and b.gpu != [] and not b.gpu_kernels for b in (old, new)):
        return []
    parts = largest_parts([*_weights(old, archs).items()], [*_weights(new, archs).items()], most)
    return [part.counted() for part in parts]


def _weights(binary: Binary | None, archs: Collection[str]) -> dict[str, int]:
    if not (binary and (kernels := binary.gpu_kernels)):
        return {}
    columns = [sizes for arch, sizes in kernels.sizes.items() if arch in archs]
    totals = map(sum, zip(*columns, strict=True))
    return {name: size for name, size in zip(kernels.name, totals, strict=False) if size}


def gpu_in_common(old: Binary, new: Binary) -> tuple[Binary, Binary]:
    """Where GPU code was not measured it may have been lent to functions, so no data counts."""
    if (old.gpu or new.gpu) and not knows(old, new).gpu_shares:
        return _without_lent_data(old), _without_lent_data(new)
    return old, new


def _without_lent_data(binary: Binary) -> Binary:
    symbols, pieces = binary.symbols, binary.pieces
    if symbols and pieces:
        symbols = replace(symbols, rodata=[0] * len(symbols.name), data=[0] * len(symbols.name))
        pieces = replace(pieces, rodata=[0] * len(pieces.name), data=[0] * len(pieces.name))
    return replace(binary, symbols=symbols, pieces=pieces, blobs=[], gpu_shares=[])
