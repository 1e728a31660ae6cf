"""The `gpu-architectures` rule: machine code for GPUs that could run another entry's."""

import re
from collections.abc import Iterator

from sizeguard.analysis.advice.download import GPU_CLAIM
from sizeguard.analysis.advice.result import Advice, Suggestion, total
from sizeguard.analysis.advice.subject import Subject
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, short_size

# Code with a suffix, as for sm_90a, uses instructions that other GPUs lack.
_PLAIN = re.compile(r"sm_([1-9][0-9]{1,3})")
_TEGRA = (32, 53, 62, 72, 87, 101, 110)  # these run only code that was built for them
_ALIKE = 1.5  # code that is larger by more than this has kernels of its own


def gpu_architectures(subject: Subject) -> Iterator[Suggestion]:
    """A GPU runs machine code of its own major version and any minor version up to its own."""
    gpu = subject.binary.gpu or []
    sizes = {int(match[1]): code.size for code in gpu if (match := _PLAIN.fullmatch(code.arch))}
    majors = grouped(sorted(sizes.keys() - _TEGRA), lambda number: number // 10)
    covered = {
        number: oldest
        for oldest, *later in majors.values()
        for number in later
        if sizes[number] <= _ALIKE * sizes[oldest]
    }
    claims = {f"{GPU_CLAIM}sm_{number}": {0: sizes[number]} for number in covered}
    if total(claims) < max(1024, subject.shipped_size // 100):
        return
    pairs = ", ".join(f"sm_{number} by sm_{oldest}" for number, oldest in covered.items())
    flags = ", ".join(f"`code=sm_{number}`" for number in covered)
    advice = Advice(
        rule="gpu-architectures",
        subject=", ".join(f"sm_{number}" for number in covered),
        saving=total(claims),
        certainty="estimate",
        evidence=f"It holds {short_size(sum(code.size for code in gpu))} of GPU code for "
        f"{counted(len(gpu), 'architecture')}, of which some are covered by an older one: {pairs}.",
        fix=f"Drop nvcc's `-gencode` options with {flags}, or those numbers from "
        "`CMAKE_CUDA_ARCHITECTURES` or `TORCH_CUDA_ARCH_LIST`.",
        caveat="Those GPUs then run the older code, which can be slower. Keep an architecture "
        "whose own instructions you use, such as FP8 on sm_89.",
    )
    yield Suggestion(advice, claims)
