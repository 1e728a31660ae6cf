"""The `upload-limit` rule, and which findings together get a wheel under the limit."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sizeguard.analysis.advice.counting import counted_once
from sizeguard.analysis.advice.download import Prices
from sizeguard.analysis.advice.result import Suggestion
from sizeguard.snapshot.model import Artifact
from sizeguard.system.grouping import grouped
from sizeguard.system.limits import PYPI_RATIO, is_taken_for_a_bomb
from sizeguard.system.wording import exact, short_size

PYPI_FILE_LIMIT = 100 << 20
_NEAR_LIMIT = 0.8

_NOT_IN_A_PLAN = ("upload-limit", "unoptimized")  # optimizing can gain nothing
_OTHERWISE = "split the package, or ask PyPI for a higher limit."


def upload_limit(artifact: Artifact) -> Iterator[Suggestion]:
    size = artifact.metrics.file_size
    if artifact.kind != "wheel":
        return
    yield from _too_compressible(artifact)
    if size < _NEAR_LIMIT * PYPI_FILE_LIMIT:
        return
    over = size - PYPI_FILE_LIMIT
    where = f"{exact(over)} bytes over" if over > 0 else f"only {exact(-over)} bytes under"
    heaviest = sorted(artifact.members, key=lambda member: -(member.compressed_size or 0))[:3]
    yield Suggestion(
        subject=artifact.name,
        claims={"excess": {0: max(over, 0)}},
        download_saving=max(over, 0),
        download_basis="members",
        certainty="exact",
        evidence=f"The download is {where} PyPI's default limit of 100 MiB. Its heaviest files:",
        names=[member.path for member in heaviest],
        fix=f"Follow the other findings, {_OTHERWISE}",
    )


def _too_compressible(artifact: Artifact) -> Iterator[Suggestion]:
    size, installed = artifact.metrics.file_size, artifact.metrics.installed_size
    if is_taken_for_a_bomb(size, installed):
        excess = {m.path: m.size - PYPI_RATIO * (m.compressed_size or 0) for m in artifact.members}
        yield Suggestion(
            subject=artifact.name,
            certainty="exact",
            evidence=f"It unpacks to {short_size(installed)}, {installed / size:,.1f} times its "
            f"size. PyPI refuses a wheel that unpacks to over 64 MiB and over {PYPI_RATIO} times "
            "its size. The cause:",
            names=sorted((p for p in excess if excess[p] > 0), key=lambda p: -excess[p])[:3],
            fix="Ship the largest of these files compressed, or make it when the package runs.",
        )


def with_plan(advice: Suggestion, suggestions: Sequence[Suggestion], prices: Prices) -> Suggestion:
    """Take rules, the largest first, until the wheel fits. An upper bound promises nothing."""
    if advice.rule != "upload-limit" or not advice.saving:
        return advice
    firm = (item for item in suggestions if item.certainty != "upper_bound")
    usable = (item for item in firm if item.rule not in _NOT_IN_A_PLAN)
    by_rule = grouped(usable, lambda item: item.rule)
    alone = {rule: _saved(items, prices) for rule, items in by_rule.items()}
    rules: list[str] = []
    saved = 0
    for rule in sorted(alone, key=lambda rule: -alone[rule]):
        together = _saved([item for name in (*rules, rule) for item in by_rule[name]], prices)
        if saved < advice.saving and together > saved:
            rules, saved = [*rules, rule], together
    is_rough = any(item.download_basis == "ratio" for r in rules for item in by_rule[r])
    hedge = "roughly" if is_rough else "about"
    if saved >= advice.saving:
        named = " and ".join(f"`{rule}`" for rule in rules)
        left = short_size(prices.artifact.metrics.file_size - saved)
        fix = f"Follow {named} to get under the limit: that leaves a download of {hedge} {left}."
        others = [f"`{r}`" for r in alone if r not in rules and alone[r] >= advice.saving]
        fix += f" {' or '.join(others)} alone is enough too." if others else ""
        return replace(advice, fix=fix, under_limit_with=rules)
    short = f"{hedge} {short_size(advice.saving - saved)}"
    fix = f"The findings with a firm figure leave it {short} over: {_OTHERWISE}"
    fix = fix if saved else f"No finding has a firm saving: {_OTHERWISE}"
    return replace(advice, fix=fix, under_limit_with=[])


def _saved(suggestions: Sequence[Suggestion], prices: Prices) -> int:
    return sum(advice.download_additional or 0 for advice in counted_once(suggestions, prices))
