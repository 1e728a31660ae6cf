"""Pairs of releases whose growth has a known cause, and what `sizeguard diff` says of them."""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy.judging import stripped
from benchmarks.accuracy.samples import ONNX, Sample

_SCREEN_LINES = 24


class Screen(NamedTuple):
    text: str
    leader: str  # the name in the table's first row


class Pair(NamedTuple):
    old: Sample
    new: Sample
    cause: str
    patterns: tuple[str, ...]  # each must match within a line
    leader: str | None = None
    has_symbols: bool = False

    def is_shown(self, screen: Screen) -> bool:
        leads = self.leader in (None, screen.leader)
        return leads and all(re.search(pattern, screen.text) for pattern in self.patterns)


PAIRS = (
    Pair(Sample("onnx==1.17.0"), ONNX, "`absl` leads, new", (r"absl .* new\b",), "absl", True),
    Pair(
        Sample("pydantic-core==2.20.1"),
        Sample("pydantic-core==2.33.2"),
        "`icu_normalizer` new, `unicode_normalization` gone, `idna` 0.5.0 → 1.0.3",
        (
            r"New .*icu_normalizer|icu_normalizer .* new\b",
            r"Gone .*unicode_normalization|unicode_normalization .* gone\b",
            r"idna[^,\n]*0\.5\.0 → 1\.0\.3|idna  .*0\.5\.0 → 1\.0\.3",
        ),
    ),
    Pair(
        Sample("wandb==0.18.7", member="*/wandb-core"),
        Sample("wandb==0.19.11", member="*/wandb-core"),
        "`go-control-plane` new",
        (r"New .*go-control-plane|go-control-plane.* new\b",),
    ),
)


def first_screen(pair: Pair, folder: Path) -> Screen:
    paths = [sample.extracted(folder) for sample in (pair.old, pair.new)]
    paths = [stripped(path) if pair.has_symbols else path for path in paths]
    command = [sys.executable, "-m", "sizeguard", "diff", *map(str, paths)]
    output = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    text = "\n".join(output.splitlines()[:_SCREEN_LINES])
    leader = re.search(r"Namespace .*\n *(.+?)  ", text)
    return Screen(text, leader[1] if leader else "")
