"""Find an image's GPU code, and add it up by architecture. This needs no symbols and no numpy."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.errors import ContentError
from sizeguard.formats.cuda.fatbin import SECTIONS, Entry, Flag, find_embedded, read_section
from sizeguard.formats.cuda.reader import entries_of
from sizeguard.measuring.parts import Span
from sizeguard.snapshot.model import Binary, ByteClass, GpuCode, arch_order
from sizeguard.system.limits import Limit, OverLimitError

# Of HIP, SYCL and OpenMP. PE cuts the name of a section to eight characters.
_OTHER_GPUS = (".hip_fat", "__CLANG_OFFLOAD_BUNDLE", ".llvm.offloading")


class FoundGpuCode(NamedTuple):
    entries: list[Entry]  # none if there is a fault, since a part must not pass for the whole
    extents: list[tuple[int, int]]  # of the CUDA sections, and of the fat binaries outside them
    fault: str | None


def find_gpu_code(binary: Binary, data: memoryview, spans: Sequence[Span]) -> FoundGpuCode:
    if binary.arch == "amdgpu" or any(s.name.startswith(_OTHER_GPUS) for s in binary.sections):
        return FoundGpuCode([], [], "only CUDA's GPU code is read; limit file_size instead")
    if binary.is_gpu_file:
        try:
            return FoundGpuCode(entries_of(data), [(0, len(data))] * (binary.format != "elf"), None)
        except ContentError as error:
            return FoundGpuCode([], [], f"the GPU code {_with_way_out(error)}")
    entries: list[Entry] = []
    extents, fault = [], None
    for span in spans:
        part = binary.parts[span.part]
        start, end = span.offset, span.offset + span.end - span.start
        try:
            if part.section in SECTIONS:
                extents.append((start, end))
                entries += (e for fat in read_section(data, start, end) for e in fat.entries)
            # Without section headers, constants may share a segment with the code.
            elif part.kind is not ByteClass.CODE or not part.is_in_section:
                for fat in find_embedded(data, start, end):
                    extents.append((fat.start, fat.end))
                    entries += fat.entries
            Limit.GPU_ENTRIES.enforce(len(entries))
        except ContentError as error:
            entries, fault = [], fault or f"the GPU code in {part.section} {_with_way_out(error)}"
    return FoundGpuCode([] if fault else entries, extents, fault)


def _with_way_out(error: ContentError) -> str:
    return str(error) + f"; {error.hint}" * isinstance(error, OverLimitError)


def with_gpu_sizes(binary: Binary, data: memoryview, spans: Sequence[Span]) -> Binary:
    if binary.awaits_compiling:
        return binary
    entries, _, fault = find_gpu_code(binary, data, spans)
    if fault:
        return replace(binary, gpu_fault=fault)
    sizes: Counter[str] = Counter()
    for entry in entries:
        sizes[entry.arch] += entry.end - entry.start
    gpu = [GpuCode(arch, sizes[arch]) for arch in sorted(sizes, key=arch_order)]
    loose = sum(entry.end - entry.start for entry in entries if not entry.flags & Flag.ZSTD)
    metrics = replace(binary.metrics, gpu_size=sizes.total())
    return replace(binary, gpu=gpu, loose_gpu_size=loose, metrics=metrics)
