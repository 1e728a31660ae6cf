"""Sizes, counts and percentages as people write them, read and written without rounding error."""

import math
import re
from decimal import Decimal
from fractions import Fraction

from sizeguard.errors import ContentError

_BYTE_UNITS = {"": 1, "b": 1, "byte": 1, "bytes": 1}
for _power, _prefix in enumerate("kmgt", start=1):
    _BYTE_UNITS |= {f"{_prefix}b": 1000**_power, f"{_prefix}ib": 1024**_power}

_SECONDS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), Fraction(1)),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), Fraction(1, 10**3)),
    **dict.fromkeys(("us", "\u00b5s", "\u03bcs", "usec", "microseconds"), Fraction(1, 10**6)),
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), Fraction(1, 10**9)),
    **dict.fromkeys(("min", "minutes"), Fraction(60)),
}
# Here a small b may be a bit, so only these spellings are converted.
_BYTES = {
    unit: Fraction(_BYTE_UNITS[unit.lower()])
    for unit in ("B", "byte", "bytes", "kB", "KB", "MB", "GB", "KiB", "MiB", "GiB")
}

_QUANTITY = re.compile(r"(?P<sign>[-+\u2212]?)\s*(?P<number>[0-9.][0-9.,_' ]*)(?P<unit>[^0-9]*)")
_PLAIN = re.compile(r"([0-9]+(_[0-9]+)*)?(\.[0-9]+)?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?P<mark>[,' ])[0-9]{3}((?P=mark)[0-9]{3})*(\.[0-9]+)?")
_LONE_COMMA = re.compile(r"[0-9]+,[0-9]+")
_LARGEST = 2**62
_MOST_DECIMALS = 100

_SIZE_HINT = 'write bytes as 1_258_291, or a size in quotes: "1.2 MiB", "100 MB", "200 KiB"'
_COUNT_HINT = "write a whole number without a unit, such as 760"
_NUMBER_HINT = 'write a number with its unit, such as "12.5 ms", or a plain one if it has none'
_PERCENT_HINT = 'write a percentage in quotes, such as "5%"'
_BINARY_UNITS = (("GiB", 1024**3), ("MiB", 1024**2), ("KiB", 1024))
_DECIMAL_UNITS = (("GB", 1000**3), ("MB", 1000**2), ("kB", 1000))


def parse_size(value: object) -> int:
    """Return bytes, rounded down. Like every parser here, raises `ContentError`."""
    number, unit = _split(value, "a size", _SIZE_HINT)
    if unit.lower() in {"k", "m", "g", "t"}:
        prefix = unit.upper()
        raise ContentError(
            f"is ambiguous: {unit} can mean a power of 1000 or of 1024",
            f"write {'k' if prefix == 'K' else prefix}B for 1000s or {prefix}iB for 1024s",
        )
    factor = _BYTE_UNITS.get(unit.lower())
    if factor is None:
        raise ContentError(f"is not a size: '{unit}' is not a unit of bytes", _SIZE_HINT)
    if factor == 1:
        return _whole(number, value, "is not a whole number of bytes", _SIZE_HINT)
    return int(_bounded(number * factor))


def parse_count(value: object) -> int:
    number, unit = _split(value, "a count", _COUNT_HINT)
    if unit:
        raise ContentError("is not a count: it has a unit", _COUNT_HINT)
    return _whole(number, value, "is not a whole number", _COUNT_HINT)


def parse_number(value: object) -> Fraction:
    """A measurement's figure, without its unit."""
    number, unit = _split(value, "a number", _NUMBER_HINT, whole=False)
    if unit == "%":
        raise ContentError("is a percentage, which only growth and margins can be", _NUMBER_HINT)
    return number


def unit_of(value: object) -> str:
    """Of a measurement's figure; empty for a plain number."""
    return _split(value, "a number", _NUMBER_HINT, whole=False)[1]


def converted(number: float | Fraction, unit: str, to: str) -> Fraction | None:
    """None unless the units are the same, or both are of time or of bytes.

    Goes through the decimal spelling, so that 0.3 - 0.1 leaves 0.2.
    """
    for scale in ({to: Fraction(1)}, _SECONDS, _BYTES):
        if unit in scale and to in scale:
            return Fraction(str(number)) * scale[unit] / scale[to]
    return None


def parse_percent(value: object) -> Fraction:
    """Return the share: 1/20 for "5%"."""
    number, unit = _split(value, "a percentage", _PERCENT_HINT)
    if unit != "%":
        raise ContentError("is not a percentage", _PERCENT_HINT)
    return number / 100


def is_percent(value: object) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def _split(value: object, what: str, hint: str, *, whole: bool = True) -> tuple[Fraction, str]:
    """Part the number from its unit. `whole` says that a number without one has no decimals."""
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return _exact(Decimal(value), what, hint), ""
    # Splitting also turns the no-break spaces of pasted text into plain ones.
    match = _QUANTITY.fullmatch(" ".join(value.split())) if isinstance(value, str) else None
    if match is None:
        raise ContentError(f"is not {what}", hint)
    digits, unit = match["number"].strip(), match["unit"].strip()
    may_have_decimals = not whole or _BYTE_UNITS.get(unit.lower()) != 1
    if may_have_decimals and _LONE_COMMA.fullmatch(digits):
        readings = [digits.replace(",", ".")]
        if _GROUPED.fullmatch(digits):
            readings.append(digits.replace(",", ""))
        raise ContentError(
            "is ambiguous: a comma can mark decimals or thousands",
            "write " + " or ".join(f'"{reading} {unit}'.rstrip() + '"' for reading in readings),
        )
    if not (_PLAIN.fullmatch(digits) or _GROUPED.fullmatch(digits)):
        raise ContentError(f"is not {what}: '{digits}' is not a number", hint)
    sign = "" if match["sign"] in {"", "+"} else "-"
    return _exact(Decimal(sign + re.sub(r"[,_' ]", "", digits)), what, hint), unit


def _exact(number: Decimal, what: str, hint: str) -> Fraction:
    # Checked before converting, which for 1e999999999 or 1e-999999999 would not end.
    if not number.is_finite() or number.adjusted() < -_MOST_DECIMALS:
        raise ContentError(f"is not {what}", hint)
    if number < 0:
        raise ContentError("is negative", "use zero or more")
    return _bounded(number)


def _bounded(number: Decimal | Fraction) -> Fraction:
    if number > _LARGEST:
        raise ContentError("is too large", "leave the limit out if there is none")
    return Fraction(number)


def _whole(number: Fraction, value: object, complaint: str, hint: str) -> int:
    # "1.000" is whole too, but where it is written that way it means a thousand.
    if number.denominator != 1 or re.search(r"\.[0-9]{3}", str(value)):
        raise ContentError(complaint, hint)
    return int(number)


def spell_number(value: float) -> str:
    return f"{value:_}" if isinstance(value, int) else repr(value)


def spell_size(value: int, like: str = '"1 MiB"') -> str:
    """Round up to three digits, in the family of units that `like` has; exact if it has none."""
    unit = re.search(r"(?i)[kmgt](i?)b", like)
    for name, factor in (_BINARY_UNITS if unit[1] else _DECIMAL_UNITS) if unit else ():
        if value >= factor:
            return f'"{_rounded_up(Fraction(value, factor), 3)} {name}"'
    return spell_number(value)


def spell_measurement(value: Fraction) -> str:
    return _rounded_up(value, 4)


def _rounded_up(value: Fraction, digits: int) -> str:
    decimals = max(0, digits - 1 - math.floor(math.log10(value))) if value else 0
    return f"{Decimal(math.ceil(value * 10**decimals)).scaleb(-decimals).normalize():f}"
