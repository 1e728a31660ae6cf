"""Values as TOML that a person would have written."""

import math
import re
from decimal import Decimal
from fractions import Fraction

import tomlkit

_BINARY_UNITS = (("GiB", 1024**3), ("MiB", 1024**2), ("KiB", 1024))
_DECIMAL_UNITS = (("GB", 1000**3), ("MB", 1000**2), ("kB", 1000))


def quoted(text: str) -> str:
    # tomlkit writes an escape character as `\e`, which TOML 1.0 lacks.
    parts = (tomlkit.string(part).as_string()[1:-1] for part in text.split("\x1b"))
    return '"' + "\\u001b".join(parts) + '"'


def number(value: float) -> str:
    return f"{value:_}" if isinstance(value, int) else repr(value)


def size(value: int, like: str = '"1 MiB"') -> str:
    """Round up to three digits, in the family of units that `like` has; exact if it has none."""
    unit = re.search(r"(?i)[kmgt](i?)b", like)
    for name, factor in (_BINARY_UNITS if unit[1] else _DECIMAL_UNITS) if unit else ():
        if value >= factor:
            return f'"{_rounded_up(Fraction(value, factor), 3)} {name}"'
    return number(value)


def measurement(value: Fraction) -> str:
    return _rounded_up(value, 4)


def _rounded_up(value: Fraction, digits: int) -> str:
    decimals = max(0, digits - 1 - math.floor(math.log10(value))) if value else 0
    return f"{Decimal(math.ceil(value * 10**decimals)).scaleb(-decimals).normalize():f}"
