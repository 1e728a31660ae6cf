"""Validate the rules that limit a metric: `max`, `max_growth` and the record of raises."""

import datetime
from collections.abc import Callable, Collection, Iterator, Sequence
from fractions import Fraction

from msgspec.structs import replace

from sizeguard.budgets.entry import Entry, nearest
from sizeguard.budgets.model import GrowthRule, MaxRule, Raise, Rule, Scope, Selector
from sizeguard.budgets.quantities import (
    is_percent,
    parse_count,
    parse_number,
    parse_percent,
    parse_size,
)
from sizeguard.snapshot.metrics import Family, Metric, parse_metric
from sizeguard.snapshot.model import ArtifactMetrics, BinaryMetrics, BucketTotals, ByteClass
from sizeguard.symbols.buckets import OTHER

_MARGIN_KEYS = ("reference", "margin")
_GROWTH_KEYS = ("limit", "floor")
_RAISE_KEYS = ("rule", "date", "old", "new", "reason")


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


def parse_maxima(table: Entry, selector: Selector, buckets: Collection[str]) -> Iterator[MaxRule]:
    for metric, entry in _metric_entries(table, buckets, _MARGIN_KEYS):
        limit, reference = parse_limit(entry, metric)
        yield MaxRule(
            key=entry.key,
            line=entry.line,
            scope=_scope_of(metric, entry, selector),
            metric=metric.name,
            limit=limit,
            reference=reference,
            path=entry.path,
        )


def _metric_entries(
    table: Entry, buckets: Collection[str], leaf_keys: Collection[str]
) -> Iterator[tuple[Metric, Entry]]:
    """Flatten a table that is keyed by dotted metric names, refusing unknown ones."""
    known = metric_names(buckets)

    def walk(entry: Entry) -> Iterator[tuple[Metric, Entry]]:
        metric = parse_metric(entry.key.removeprefix(f"{table.key}."))
        inner = entry.value if isinstance(entry.value, dict) else {}
        is_leaf = not inner or any(key in inner for key in leaf_keys)
        if metric.name in known or (is_leaf and metric.is_measurement and metric.subject):
            yield metric, entry
        elif is_leaf:
            valid = [f"{table.key}.{name}" for name in (*known, "measurements.NAME")]
            raise entry.unknown(valid, _choices_hint(metric, buckets))
        else:
            for child in entry.table().values():
                yield from walk(child)

    if not isinstance(table.value, dict):
        raise table.invalid("names no metric", f"write {table.key}.file_size = ...")
    for entry in table.table().values():
        yield from walk(entry)


def _amount_parser(metric: Metric) -> Callable[[object], int | Fraction]:
    if metric.is_measurement:
        return parse_number
    return parse_size if metric.is_size else parse_count


def _scope_of(metric: Metric, entry: Entry, selector: Selector) -> Scope:
    """Decide whom a limit is about. Raises `BudgetError` if the selector leaves that open."""
    if metric.of_artifacts and metric.of_binaries:
        return "binary" if selector.binary else "artifact"
    if metric.of_artifacts:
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


def parse_limit(entry: Entry, metric: Metric) -> tuple[int | float, int | float | None]:
    """Return the limit, and its reference if it has one."""
    parse = _amount_parser(metric)
    number = float if metric.is_measurement else int  # int() rounds down
    if not isinstance(entry.value, dict):
        return number(entry.parsed(parse)), None
    keys = entry.table(_MARGIN_KEYS)
    for key in _MARGIN_KEYS:
        if key not in keys:
            raise entry.invalid(f"has no {key}", 'write { reference = 724_330, margin = "5%" }')
    reference, margin = Fraction(keys["reference"].parsed(parse)), keys["margin"]
    if is_percent(margin.value):
        return number(reference * (1 + margin.parsed(parse_percent))), number(reference)
    return number(reference + margin.parsed(parse)), number(reference)


def _choices_hint(metric: Metric, buckets: Collection[str]) -> str | None:
    if metric.family is Family.CLASS:
        return f"the classes are {', '.join(ByteClass)}"
    if metric.family is Family.BUCKET:
        return f"the buckets are {', '.join(buckets)} and other; define more under [buckets]"
    return None


def parse_growth(
    table: Entry, selector: Selector, buckets: Collection[str]
) -> Iterator[GrowthRule]:
    for metric, entry in _metric_entries(table, buckets, _GROWTH_KEYS):
        keys = entry.table(_GROWTH_KEYS) if isinstance(entry.value, dict) else {"limit": entry}
        if "limit" not in keys:
            raise entry.invalid("has no limit", 'write { limit = "2%", floor = "4 KiB" }')
        relative = is_percent(keys["limit"].value)
        if "floor" in keys and not relative:
            raise keys["floor"].invalid("goes only with a percentage", 'write limit = "2%"')
        amount = keys.get("floor") if relative else keys["limit"]
        yield GrowthRule(
            key=entry.key,
            line=entry.line,
            scope=_scope_of(metric, entry, selector),
            metric=metric.name,
            amount=Fraction(amount.parsed(_amount_parser(metric)) if amount else 0),
            share=keys["limit"].parsed(parse_percent) if relative else Fraction(0),
        )


def with_raises(rules: Sequence[Rule], raises: Entry) -> list[Rule]:
    if not isinstance(raises.value, list):
        raise raises.invalid("is not a list", "start each with a [[budget.raises]] line")
    maxima = {rule.key: rule for rule in rules if isinstance(rule, MaxRule)}
    records: dict[str, list[Raise]] = {key: [] for key in maxima}
    for entry in raises.items():
        keys = entry.table(_RAISE_KEYS)
        if missing := [key for key in _RAISE_KEYS if key not in keys]:
            raise entry.error(f"a raise has no {missing[0]}", f"each has {', '.join(_RAISE_KEYS)}")
        key = keys["rule"].text()
        if key not in maxima:
            rename = f", or write '{nearest(key, maxima)}'" if maxima else ""
            raise keys["rule"].invalid(
                "is not a max limit of this budget", f"delete the record{rename}"
            )
        records[key].append(_parse_raise(keys, maxima[key]))
    return [
        replace(rule, raises=tuple(sorted(records[rule.key], key=lambda record: record.date)))
        if isinstance(rule, MaxRule)
        else rule
        for rule in rules
    ]


def _parse_raise(keys: dict[str, Entry], rule: MaxRule) -> Raise:
    date = keys["date"].value
    if not isinstance(date, datetime.date) or isinstance(date, datetime.datetime):
        raise keys["date"].invalid("is not a date", "write it as 2025-03-14, without quotes")
    metric = parse_metric(rule.metric)
    number = float if metric.is_measurement else int
    old, new = (number(keys[key].parsed(_amount_parser(metric))) for key in ("old", "new"))
    if new <= old:
        raise keys["new"].invalid("is not above the old limit")
    return Raise(date=date, old=old, new=new, reason=keys["reason"].text())
