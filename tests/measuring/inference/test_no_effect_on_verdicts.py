"""Inference explains. No figure, verdict or advice depends on it."""

import pytest
from msgspec.structs import replace
from support.paths import FIXTURE_BIN

from sizeguard import advise, check, load_budgets, measure

STRIPPED = ["libsample-stripped.so", "libsample-stripped.dylib", "sample.dll", "sample-arm64.dll"]
BUDGETS = """
[[budget]]
name = "all"
binary = "*"
stripped = true
max.file_size = 6000
max.text_size = 100
max.classes.rodata = 10
max.buckets.parse.exports = 1
max_growth.file_size = 0
max_growth.classes.code = 0
"""


@pytest.mark.parametrize("name", STRIPPED)
def test_figures_verdicts_and_advice_are_the_same_without_inference(tmp_path, name):
    (tmp_path / "budgets.toml").write_text(BUDGETS)
    budgets = load_budgets(tmp_path / "budgets.toml")

    def outcome(infer):
        snapshot = measure(FIXTURE_BIN / name, infer=infer)
        (binary,) = snapshot.artifacts[0].binaries
        assert bool(binary.inferred_size) == infer
        result = check(snapshot, budgets, base=measure(FIXTURE_BIN / "libdep.so", infer=infer))
        assert result.status == "fail"
        verdicts = [replace(finding, causes=[], summary=None) for finding in result.findings]
        figures = (binary.metrics, binary.classes, binary.buckets, binary.named_size)
        return figures, binary.symbols, verdicts, advise(snapshot)

    assert outcome(True) == outcome(False)
