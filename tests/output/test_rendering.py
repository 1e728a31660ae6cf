import csv
import io

import pytest
from support.markup import ODD_NAMES, Rendered

from sizeguard.output.document import Bar, Details, Heading, Line, Name, Sheet, Table
from sizeguard.output.render.inert import printable, render_csv
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.render.terminal import Terminal
from sizeguard.system.wording import percent, short_size


def blocks(name):
    table = Table(("Name", "Size"), "lr", [(Name(name), "1 B")])
    return [Heading(Name(name)), Line(Name(name)), Line(Name(name), 1), Details("More", [table])]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_name_stays_text_in_markdown(name):
    page = Rendered(render_markdown(blocks(name)))
    assert page.code == [printable(name)] * 4
    assert page.rows == [["Name", "Size"], [printable(name), "1 B"]]
    assert not page.tags & {"script", "a", "em", "strong"}


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_name_cannot_style_a_terminal_or_command_a_ci_log(name):
    text = Terminal().render(blocks(name))
    assert text.count(printable(name)) == 4
    assert "\x1b" not in text
    assert "##[" not in text
    assert not [line for line in text.splitlines() if line.lstrip().startswith("::")]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_name_is_no_formula_in_csv(name):
    _, (cell, number) = csv.reader(io.StringIO(render_csv(Sheet(("a", "b"), [(name, -5)]))))
    assert cell.removeprefix("'") == printable(name)
    assert not cell.startswith(("=", "@", "::"))
    assert number == "-5"


def test_a_narrow_terminal_cuts_names_and_never_figures():
    table = Table(("Name", "Size"), "lr", [(Name("x" * 500), "1,234,567")])
    row = Terminal(width=50).render([table]).splitlines()[1]
    assert len(row) == 50
    assert row.endswith("x  1,234,567")


def test_an_ascii_terminal_gets_ascii_bars():
    assert Terminal(unicode=False).render([Line(Bar(0.5))]) == "######\n"


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (0, "0 B"),
        (1023, "1,023 B"),
        (1024, "1.00 KiB"),
        (1_048_575, "1.00 MiB"),
        (-20480, "-20.0 KiB"),
    ],
)
def test_sizes_have_three_digits(size, text):
    assert short_size(size) == text


def test_colour_is_for_terminals_that_want_it(sizeguard, fixture_bin):
    def coloured(**env):
        return (
            "\x1b["
            in sizeguard("report", fixture_bin / "libdep.so", env={"TERM": "xterm", **env}).out
        )

    assert [coloured(), coloured(FORCE_COLOR=1), coloured(FORCE_COLOR=1, NO_COLOR=1)] == [
        False,
        True,
        False,
    ]


def test_a_small_share_does_not_read_as_nothing():
    shares = [percent(part, 5_000_000) for part in (0, 2_500_000, 5000, 2000, -248, 1)]
    assert shares == ["0.0%", "50.0%", "0.1%", "0.04%", "-0.005%", "0.00002%"]
