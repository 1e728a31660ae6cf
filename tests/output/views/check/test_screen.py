from support.snapshots import binary, snapshot, wheel

from sizeguard.budgets.checking.checking import check
from sizeguard.output.document import Name, Table, spans
from sizeguard.output.views.check.screen import check_sheet, check_view
from sizeguard.snapshot.model import Measurement, Problem


def lines_of(blocks):
    """The spans of each heading, line and table row."""
    for block in blocks:
        if isinstance(block, Table):
            yield from (
                [span for cell in row for span in (*spans(cell), " ")] for row in block.rows
            )
        else:
            yield spans(block.content)


def text_of(blocks):
    return ["".join(getattr(span, "text", span) for span in line) for line in lines_of(blocks)]


def test_the_verdict_comes_first_and_then_the_failure_with_exact_figures(one_budget):
    budgets = one_budget('binary = "*"', "max.exports = 5", "max.text_size = 953_706")
    lines = text_of(check_view(check(snapshot(wheel(binary(size=953_709))), budgets)))
    assert lines[0] == "FAIL: 1 of 2 checks failed; libx.so is 3 B over its limit on text_size."
    assert "FAIL b  libx.so  text_size 953,709 > 953,706  (over by 3 bytes)" in lines
    rows = [line.split() for line in lines]
    assert ["FAIL", "text_size", "953,706", "953,709", "-3"] in [row[:5] for row in rows]
    assert ["pass", "exports", "5", "0", "5", "(100.0%)"] in rows


def test_many_binaries_show_the_tightest_and_count_the_rest(one_budget):
    artifact = wheel(*(binary(f"p/m{n}.so", size=n) for n in range(118)))
    result = check(snapshot(artifact), one_budget('binary = "*"', "max.file_size = 110"))
    lines = text_of(check_view(result))
    assert len(lines) < 30
    assert "m117.so" in next(line for line in lines if line.startswith("FAIL b "))
    assert "file_size: 113 more targets not shown (2 fail, 111 pass)" in lines
    assert len(text_of(check_view(result, top=118))) > 118
    assert len(check_sheet(result).rows) == 118


def test_a_list_that_every_binary_keeps_is_one_row(one_budget):
    artifact = wheel(*(binary(f"m{n}.so") for n in range(118)), name="w")
    lines = text_of(check_view(check(snapshot(artifact), one_budget("dependencies.allow = []"))))
    assert [line.strip() for line in lines[1:]] == [
        "b: 118 targets in w",
        "pass dependencies.allow all 118 none none",
    ]


def test_targets_are_shortened_only_as_far_as_they_stay_distinct(one_budget):
    artifacts = [
        wheel(binary("a/x.so"), binary("b/x.so"), name="p-1-cp311-cp311-linux_x86_64.whl"),
        wheel(binary("a/x.so"), name="p-1-cp312-cp312-linux_x86_64.whl"),
        wheel(binary("a/x.pyd"), name="p-1-cp312-cp312-win_amd64.whl"),
    ]
    result = check(snapshot(*artifacts), one_budget('binary = "*"', "max.exports = 1"))
    assert [row[2].text for row in check_view(result)[-1].rows] == [
        "cp311-linux_x86_64:a/x.so",
        "cp311-linux_x86_64:b/x.so",
        "cp312-linux_x86_64:x.so",
        "win_amd64:x.pyd",
    ]


def test_everything_from_an_input_is_a_name(load):
    budgets = load(
        "[[budget]]\nname = '@a'\nfiles.allow = []\nmax.measurements.'@m' = 1\nstripped = true\n"
        "[[budget]]\nname = '@b'\nbinary = '@none'\nstripped = true"
    )
    artifact = wheel(binary("@x"), name="@w", measurements={"@m": Measurement(2.5, "@unit")})
    blocks = check_view(check(snapshot(artifact), budgets))
    marked = [span for line in lines_of(blocks) for span in line if "@" in repr(span)]
    assert {type(span) for span in marked} == {Name}


def test_an_unread_input_shows_in_the_view_and_the_sheet(one_budget):
    broken = snapshot(wheel(), errors=[Problem("a.whl is cut short")])
    result = check(broken, one_budget("max.file_count = 9"))
    assert text_of(check_view(result))[0].startswith("ERROR")
    assert "a.whl is cut short" in check_sheet(result).rows[-1]
