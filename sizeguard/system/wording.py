"""Figures as people read them."""

_MOST_DECIMALS = 8  # enough for one byte in 10 GB


def short_size(size: float) -> str:
    """Three significant digits in binary units: `1.06 MiB`."""
    value = abs(size)
    sign = "-" if size < 0 else ""
    if value < 1024:
        return f"{sign}{value:,.0f} B"
    for unit in ("KiB", "MiB", "GiB", "TiB"):  # noqa: B007
        value /= 1024
        if value < 1023.5:
            break
    decimals = 2 if value < 9.995 else 1 if value < 99.95 else 0
    return f"{sign}{value:.{decimals}f} {unit}"


def exact(value: float | None, unit: str = "") -> str:
    """Every digit, for where rounding would hide a difference. Only measurements show a unit."""
    if value is None:
        return "n/a"
    digits = f"{int(value):,}" if value == int(value) else f"{value:,.10g}"
    return digits if unit in {"", "bytes", "count"} else f"{digits} {unit}"


def readable(value: float | None, unit: str) -> str:
    if value is not None and unit == "bytes":
        return short_size(value)
    if isinstance(value, float) and abs(value) < 1000:
        value = float(f"{value:.4g}")
    return exact(value if value is None or abs(value) < 1000 else round(value), unit)


def signed(value: float, text: str) -> str:
    return f"+{text}" if value > 0 else text


def percent(part: float, whole: float) -> str:
    """A small share keeps one digit, so that it does not read as nothing."""
    if not whole:
        return "n/a"
    share = 100 * part / whole
    decimals = 1
    while decimals < _MOST_DECIMALS and 0 < abs(share) < 0.95 / 10**decimals:
        decimals += 1
    return f"{share:.{decimals}f}%"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
