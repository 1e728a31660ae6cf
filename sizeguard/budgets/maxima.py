"""The `max` table of a budget: which metrics exist, whom each is about, and its limit."""

from collections.abc import Callable, Collection, Iterator
from fractions import Fraction

from sizeguard.budgets.entry import Entry
from sizeguard.budgets.model import MaxRule, Scope, Selector
from sizeguard.budgets.quantities import (
    is_percent,
    parse_count,
    parse_number,
    parse_percent,
    parse_size,
)
from sizeguard.snapshot.model import ArtifactMetrics, BinaryMetrics, BucketTotals, ByteClass
from sizeguard.symbols.buckets import OTHER

_MEASUREMENT = "measurements."
_MARGIN_KEYS = ("reference", "margin")


def metric_names(buckets: Collection[str]) -> list[str]:
    """Every metric but the measurements, whose names the user chooses."""
    return [
        *dict.fromkeys(ArtifactMetrics.__struct_fields__ + BinaryMetrics.__struct_fields__),
        *(f"classes.{kind}" for kind in ByteClass),
        *(
            f"buckets.{bucket}.{total}"
            for bucket in (*buckets, OTHER)
            for total in BucketTotals.__struct_fields__
        ),
    ]


def max_keys(buckets: Collection[str]) -> list[str]:
    return [f"max.{metric}" for metric in metric_names(buckets)]


def parse_maxima(table: Entry, selector: Selector, buckets: Collection[str]) -> Iterator[MaxRule]:
    for metric, entry in metric_entries(table, buckets, _MARGIN_KEYS):
        limit, reference = _limit(entry, amount_parser(metric))
        number = float if metric.startswith(_MEASUREMENT) else int  # int() rounds down
        yield MaxRule(
            key=entry.key,
            line=entry.line,
            scope=scope_of(metric, entry, selector),
            metric=metric,
            limit=number(limit),
            reference=None if reference is None else number(reference),
            path=entry.path,
        )


def metric_entries(
    table: Entry, buckets: Collection[str], leaf_keys: Collection[str]
) -> Iterator[tuple[str, Entry]]:
    """Flatten a table that is keyed by dotted metric names, refusing unknown ones."""
    known = metric_names(buckets)

    def walk(entry: Entry) -> Iterator[tuple[str, Entry]]:
        metric = entry.key.removeprefix(f"{table.key}.")
        inner = entry.value if isinstance(entry.value, dict) else {}
        is_leaf = not inner or any(key in inner for key in leaf_keys)
        if metric in known or (is_leaf and metric.startswith(_MEASUREMENT)):
            yield metric, entry
        elif is_leaf:
            valid = [f"{table.key}.{name}" for name in (*known, f"{_MEASUREMENT}NAME")]
            raise entry.unknown(valid, _choices_hint(metric, buckets))
        else:
            for child in entry.table().values():
                yield from walk(child)

    if not isinstance(table.value, dict):
        raise table.invalid("names no metric", f"write {table.key}.file_size = ...")
    for entry in table.table().values():
        yield from walk(entry)


def amount_parser(metric: str) -> Callable[[object], int | Fraction]:
    if metric.startswith(_MEASUREMENT):
        return parse_number
    is_size = metric.endswith(("_size", ".bytes")) or metric.startswith("classes.")
    return parse_size if is_size else parse_count


def scope_of(metric: str, entry: Entry, selector: Selector) -> Scope:
    """Decide whom a limit is about. Raises `BudgetError` if the selector leaves that open."""
    shared = metric == "file_size" or metric.startswith(_MEASUREMENT)
    if shared:
        return "binary" if selector.binary else "artifact"
    if metric in ArtifactMetrics.__struct_fields__:
        if selector.binary:
            raise entry.error(
                f"{entry.key} is about a whole artifact, but this budget has a 'binary' key",
                "move it to a budget without 'binary'",
            )
        return "artifact"
    # Someone who meant the sum over a wheel would get a far weaker gate without noticing.
    if not selector.narrows_binaries:
        raise entry.error(
            f"{entry.key} is about one binary, but this budget selects whole artifacts",
            'add binary = "*" to apply it to each binary, or name one',
        )
    return "binary"


def _limit(
    entry: Entry, parse: Callable[[object], int | Fraction]
) -> tuple[Fraction, Fraction | None]:
    if not isinstance(entry.value, dict):
        return Fraction(entry.parsed(parse)), None
    keys = entry.table(_MARGIN_KEYS)
    for key in _MARGIN_KEYS:
        if key not in keys:
            raise entry.invalid(f"has no {key}", 'write { reference = 724_330, margin = "5%" }')
    reference, margin = Fraction(keys["reference"].parsed(parse)), keys["margin"]
    if is_percent(margin.value):
        return reference * (1 + margin.parsed(parse_percent)), reference
    return reference + margin.parsed(parse), reference


def _choices_hint(metric: str, buckets: Collection[str]) -> str | None:
    if metric.startswith("classes"):
        return f"the classes are {', '.join(ByteClass)}"
    if metric.startswith("buckets"):
        return f"the buckets are {', '.join(buckets)} and other; define more under [buckets]"
    return None
