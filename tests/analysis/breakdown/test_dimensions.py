"""The table of dimensions is all that a new `--by` needs."""

import subprocess
import sys
from collections import Counter

import pytest
from support.builds import build, library, mangled
from support.in_process import run
from support.paths import FIXTURE_BIN

from sizeguard import SizeguardError, diff, measure
from sizeguard.analysis.breakdown.dimensions import DIMENSIONS, Dimension
from sizeguard.analysis.breakdown.labels import Labels

SAMPLE = FIXTURE_BIN / "libsample.so"


def test_one_row_adds_a_dimension_whose_rows_open_in_a_way_of_their_own(monkeypatch):
    def by_length(items, names, rules):
        return Labels(["long" if len(name) > 12 else "short" for name in items.names])

    def halves(breakdown, row, size):
        return Counter({f"{row}:1": size // 2, f"{row}:2": size - size // 2})

    monkeypatch.setitem(DIMENSIONS, "length", Dimension("Length", by_length, parts=halves))
    (binary,) = measure(SAMPLE, by="length").artifacts[0].binaries
    assert {"long", "short"} < {row.name for row in binary.groups}
    assert sum(row.size for row in binary.groups) == binary.metrics.file_size

    old, new = (build(library({mangled("app::function"): size})) for size in (100, 300))
    (row,) = diff(old, new, by="length").artifacts[0].binaries[0].groups
    assert (row.name, row.delta) == ("long", 200)
    assert [(part.name, part.delta) for part in row.details] == [("long:1", 100), ("long:2", 100)]


@pytest.mark.parametrize("by", DIMENSIONS)
def test_a_report_has_the_title_of_its_dimension(by):
    result = run("report", FIXTURE_BIN / "libsample-dwarf.so", "--by", by)
    assert f"  {DIMENSIONS[by].title}  " in result.out


def test_an_unknown_dimension_is_refused():
    with pytest.raises(SizeguardError, match="cannot be grouped by colour"):
        measure(SAMPLE, by="colour")


def test_the_table_is_imported_without_numpy():
    code = "import sys, sizeguard.analysis.breakdown.dimensions; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
