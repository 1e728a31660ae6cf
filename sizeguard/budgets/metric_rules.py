"""Validate the rules that limit a metric: `max`, `max_growth` and the records of `accept`."""

import datetime
from collections.abc import Callable, Collection, Iterator, Sequence
from fractions import Fraction

from msgspec.structs import replace

from sizeguard.budgets.entry import Entry, nearest
from sizeguard.budgets.model import (
    Accepted,
    GrowthRule,
    MaxRule,
    NoNewRule,
    Raise,
    Rule,
    Scope,
    Selector,
)
from sizeguard.budgets.quantities import (
    converted,
    is_percent,
    parse_count,
    parse_number,
    parse_percent,
    parse_size,
    unit_of,
)
from sizeguard.snapshot.metrics import ARTIFACT_FIELDS, Family, Metric, parse_metric
from sizeguard.snapshot.model import BinaryMetrics, BucketTotals, ByteClass
from sizeguard.symbols.buckets import OTHER

_MARGIN_KEYS = ("reference", "margin")
_GROWTH_KEYS = ("limit", "floor")
_RAISE_KEYS = ("rule", "date", "old", "new", "reason")
_ACCEPTED_KEYS = ("rule", "target", "date", "reason")


def metric_names(buckets: Collection[str]) -> list[str]:
    """Every metric but the measurements, whose names the user chooses."""
    return [
        *dict.fromkeys(ARTIFACT_FIELDS + BinaryMetrics.__struct_fields__),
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
            unit=_unit(entry.table()["reference"] if reference is not None else entry, metric),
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


def _unit(entry: Entry, metric: Metric) -> str:
    return entry.parsed(unit_of) if metric.is_measurement else ""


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
    unit = _unit(keys["reference"], metric)
    room = converted(margin.parsed(parse), _unit(margin, metric) or unit, unit)
    if room is None:
        raise margin.invalid("is not in the unit of the reference", "give both the same unit")
    return number(reference + room), number(reference)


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
            unit=_unit(amount, metric) if amount else "",
        )


def with_raises(rules: Sequence[Rule], raises: Entry) -> list[Rule]:
    maxima = {rule.key: rule for rule in rules if isinstance(rule, MaxRule)}
    for key, keys in _records(raises, maxima, "a max limit", _RAISE_KEYS):
        rule = maxima[key]
        old, new = _rise(keys, rule.metric)
        record = Raise(date=_date(keys), old=old, new=new, reason=keys["reason"].text())
        by_date = sorted((*rule.raises, record), key=lambda item: item.date)
        maxima[key] = replace(rule, raises=tuple(by_date))
    return [maxima.get(rule.key, rule) for rule in rules]


def with_accepted(rules: Sequence[Rule], accepted: Entry) -> list[Rule]:
    relative = {rule.key: rule for rule in rules if isinstance(rule, GrowthRule | NoNewRule)}
    further = ("old", "new", "names", "since", "version")
    for key, keys in _records(accepted, relative, "a rule on growth", _ACCEPTED_KEYS, further):
        rule = relative[key]
        needed = ("old", "new") if isinstance(rule, GrowthRule) else ("names",)
        if missing := [name for name in needed if name not in keys]:
            raise keys["rule"].error(f"the growth accepted for {key} has no {missing[0]}")
        old, new = _rise(keys, rule.metric) if isinstance(rule, GrowthRule) else (0, 0)
        since, version = (keys[n].text() if n in keys else "" for n in ("since", "version"))
        record = Accepted(
            target=keys["target"].text(),
            date=_date(keys),
            reason=keys["reason"].text(),
            old=old,
            new=new,
            names=keys["names"].texts() if "names" in keys else (),
            since=since,
            version=version,
        )
        relative[key] = replace(rule, accepted=(*rule.accepted, record))
    return [relative.get(rule.key, rule) for rule in rules]


def _records(
    tables: Entry,
    rules: Collection[str],
    kind: str,
    required: Sequence[str],
    further: Sequence[str] = (),
) -> Iterator[tuple[str, dict[str, Entry]]]:
    """The keys of each table that `budget accept` wrote, with the rule that it is about."""
    if not isinstance(tables.value, list):
        raise tables.invalid("is not a list", f"start each with a [[budget.{tables.key}]] line")
    for entry in tables.items():
        keys = entry.table((*required, *further))
        if missing := [key for key in required if key not in keys]:
            hint = f"each has {', '.join(required)}"
            raise entry.error(f"a record in {tables.key} has no {missing[0]}", hint)
        if (key := keys["rule"].text()) not in rules:
            rename = f", or write '{nearest(key, rules)}'" if rules else ""
            raise keys["rule"].invalid(
                f"is not {kind} of this budget", f"delete the record{rename}"
            )
        yield key, keys


def _date(keys: dict[str, Entry]) -> datetime.date:
    date = keys["date"].value
    if not isinstance(date, datetime.date) or isinstance(date, datetime.datetime):
        raise keys["date"].invalid("is not a date", "write it as 2025-03-14, without quotes")
    return date


def _rise(keys: dict[str, Entry], metric_name: str) -> tuple[int | float, int | float]:
    metric = parse_metric(metric_name)
    number = float if metric.is_measurement else int
    old, new = (number(keys[key].parsed(_amount_parser(metric))) for key in ("old", "new"))
    if new <= old:
        raise keys["new"].invalid("is not above the old figure")
    return old, new
