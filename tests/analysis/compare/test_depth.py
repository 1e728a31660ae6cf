"""`diff` works out only what its format shows, and shows what the whole comparison would."""

import pytest
from support import command
from support.real_wheels import download

import sizeguard
from sizeguard.output.render.inert import render_csv
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.render.terminal import Terminal
from sizeguard.output.views.diff.artifacts import diff_sheet, diff_view


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["manylinux2014_x86_64", "win_amd64"])
def test_each_format_shows_what_the_whole_comparison_has(platform, tmp_path):
    wheels = [download(f"rapidfuzz=={version}", platform) for version in ("3.9.7", "3.10.1")]
    whole = sizeguard.diff(*(sizeguard.measure(wheel, graph=True) for wheel in wheels), details=10)
    assert sum(binary.status == "changed" for binary in whole.artifacts[0].binaries) > 3
    expected = {
        ("--top", 10): Terminal(160).render(diff_view(whole, 10)),
        ("--top", 2): Terminal(160).render(diff_view(whole, 2)),
        ("--top", 2, "--all"): Terminal(160).render(diff_view(whole, 2, "shown")),
        ("--top", 2, "--format", "markdown"): render_markdown(diff_view(whole, 2, "folded")),
        ("--format", "csv"): render_csv(diff_sheet(whole)),
    }
    for options, text in expected.items():
        found = command.run("diff", *wheels, *options, cwd=tmp_path, env={"PYTHONUTF8": 1})
        assert found.out.splitlines() == text.splitlines(), options
