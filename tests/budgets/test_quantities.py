import random
from decimal import Decimal
from fractions import Fraction

import pytest

from sizeguard.budgets.quantities import parse_count, parse_number, parse_percent, parse_size
from sizeguard.errors import ContentError

UNITS = {"kB": 10**3, "MB": 10**6, "GB": 10**9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


@pytest.mark.parametrize(
    ("value", "size"),
    [
        (0, 0),
        (Decimal("1e6"), 1_000_000),
        ("1,024", 1024),
        ("1,024 bytes", 1024),
        ("1 258 291 B", 1_258_291),
        ("1.2\u00a0MiB", 1_258_291),
        (".5 KiB", 512),
        ("4.35 MB", 4_350_000),  # one byte less in floating point
        ("1,024.5 kB", 1_024_500),
        ("1 KB", 1000),
    ],
)
def test_sizes_are_read_as_meant(value, size):
    assert parse_size(value) == size


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("64k", "ambiguous"),
        ("1,200 MiB", "ambiguous"),
        ("1,2", "not a number"),
        ("1.258.291", "not a number"),
        ("1 2 MiB", "not a number"),
        ("1.000", "not a whole number"),
        (Decimal("1.5"), "not a whole number"),
        (-1, "negative"),
        ("-1 MiB", "negative"),
        ("5%", "not a unit"),
        ("1 Mbit", "not a unit"),
        ("", "not a size"),
        (True, "not a size"),
        ([1], "not a size"),
        (Decimal("inf"), "not a size"),
        (Decimal("nan"), "not a size"),
        (Decimal("1e999999999"), "too large"),
        (Decimal("1e-999999999"), "not a size"),
    ],
)
def test_doubtful_sizes_are_refused(value, cause):
    with pytest.raises(ContentError, match=cause):
        parse_size(value)


@pytest.mark.parametrize(
    ("parse", "value"),
    [
        (parse_count, "2 KiB"),
        (parse_count, Decimal("2.5")),
        (parse_percent, 5),
        (parse_percent, "2,5%"),
        (parse_number, "12%"),
        (parse_number, "1,250"),
    ],
)
def test_each_kind_of_quantity_refuses_the_others(parse, value):
    with pytest.raises(ContentError):
        parse(value)


def test_percentages_are_exact():
    assert parse_percent("0.1 %") == Fraction(1, 1000)


def test_any_decimal_size_agrees_with_integer_arithmetic():
    rng = random.Random(1)
    for _ in range(2000):
        thousandths, unit = rng.randrange(10**7), rng.choice(list(UNITS))
        spelled = rng.choice([unit, unit.lower(), unit.upper()])
        text = f"{thousandths // 1000}.{thousandths % 1000:03}{rng.choice(['', ' '])}{spelled}"
        assert parse_size(text) == thousandths * UNITS[unit] // 1000, text


def test_any_grouped_number_reads_back():
    rng = random.Random(2)
    for _ in range(2000):
        number = rng.randrange(10 ** rng.randrange(1, 13))
        text = f"{number:,}".replace(",", rng.choice(",_ '"))
        assert parse_size(text) == parse_count(text) == number, text


def test_any_text_is_a_size_or_a_clear_refusal():
    rng = random.Random(3)
    pieces = [*"0159.,_' -+%e", "000", "MiB", "k", "B", "\u0663"]
    sizes = []
    for _ in range(5000):
        try:
            sizes.append(parse_size("".join(rng.choices(pieces, k=rng.randrange(7)))))
        except ContentError:
            continue
    assert sizes
    assert all(type(size) is int and size >= 0 for size in sizes)
