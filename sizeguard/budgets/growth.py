"""The `max_growth` table of a budget."""

from collections.abc import Collection, Iterator
from fractions import Fraction

from sizeguard.budgets.entry import Entry
from sizeguard.budgets.maxima import amount_parser, metric_entries, scope_of
from sizeguard.budgets.model import GrowthRule, Selector
from sizeguard.budgets.quantities import is_percent, parse_percent

_KEYS = ("limit", "floor")


def parse_growth(
    table: Entry, selector: Selector, buckets: Collection[str]
) -> Iterator[GrowthRule]:
    for metric, entry in metric_entries(table, buckets, _KEYS):
        keys = entry.table(_KEYS) if isinstance(entry.value, dict) else {"limit": entry}
        if "limit" not in keys:
            raise entry.invalid("has no limit", 'write { limit = "2%", floor = "4 KiB" }')
        relative = is_percent(keys["limit"].value)
        if "floor" in keys and not relative:
            raise keys["floor"].invalid("goes only with a percentage", 'write limit = "2%"')
        amount = keys.get("floor") if relative else keys["limit"]
        yield GrowthRule(
            key=entry.key,
            line=entry.line,
            scope=scope_of(metric, entry, selector),
            metric=metric,
            amount=Fraction(amount.parsed(amount_parser(metric)) if amount else 0),
            share=keys["limit"].parsed(parse_percent) if relative else Fraction(0),
        )
