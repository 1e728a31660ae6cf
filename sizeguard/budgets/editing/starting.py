"""Write a project's first budgets into its budget file."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby

from sizeguard.budgets.discovery import budget_path
from sizeguard.budgets.editing.document import BudgetText, quoted
from sizeguard.budgets.editing.proposal import UPLOAD_LIMIT, Proposal, propose
from sizeguard.budgets.lines import statements_of
from sizeguard.budgets.quantities import spell_number, spell_size
from sizeguard.errors import BudgetError
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.snapshot.model import Artifact
from sizeguard.system.wording import exact, short_size

_PREAMBLE = """\
# Size budgets. Those for a platform apply in the jobs that build it.
#   sizeguard check dist/ --base OLD
#   sizeguard budget tighten dist/                          after shrinking
#   sizeguard budget accept dist/ --base OLD --reason WHY   when growth is meant
"""
_GROWTH = '{ limit = "5%", floor = "16 KiB" }'
_WIDTH = 88


def would_overwrite(file: BudgetText) -> bool:
    """A pyproject.toml is there for other tools too, so only its budgets count."""
    if file.path.name != "pyproject.toml":
        return file.path.exists()
    return bool(_budget_lines(file.text, budget_path(file.text, file.path)))


def start(file: BudgetText, artifacts: Sequence[Artifact], margin: Fraction) -> BudgetText:
    """Replace the file's budgets, and keep its other tables."""
    old = file.text.split("\n")
    try:
        key = budget_path(file.text, file.path)
        removed = _budget_lines(file.text, key)
    except BudgetError:
        if file.path.name == "pyproject.toml":
            raise
        key, removed = ("budget",), set(range(len(old)))
    last = "" if len(old) - 1 in removed else old[-1]
    rest = "".join(f"{line}\n" for n, line in enumerate(old[:-1]) if n not in removed) + last
    blocks = [] if _PREAMBLE in rest else [_PREAMBLE]
    blocks += ["".join(f"{line}\n" for line in _lines(p, key, margin)) for p in propose(artifacts)]
    gap = "\n" * max(0, 2 - (len(rest) - len(rest.rstrip("\n")))) if rest else ""
    return file.with_lines(dict.fromkeys(removed) | {len(old) - 1: last + gap + "\n".join(blocks)})


def _budget_lines(text: str, key: tuple[str, ...]) -> set[int]:
    """The lines of the budgets, with the comments between them."""
    lines: set[int] = set()
    for ours, group in groupby(statements_of(text), lambda item: item.path[: len(key)] == key):
        if ours:
            run = list(group)
            lines.update(range(run[0].lines.start, run[-1].lines.stop))
    return lines


def _lines(proposal: Proposal, key: tuple[str, ...], margin: Fraction) -> Iterator[str]:
    yield f"[[{'.'.join(key)}]]"
    yield f"name = {quoted(proposal.name)}"
    for field in ("artifact", "platform", "binary", "format", "arch", "kind"):
        if values := getattr(proposal.selector, field):
            yield _list(field, values) if values[1:] else f"{field} = {quoted(values[0])}"
    for metric, figure in proposal.figures.items():
        limit, is_size = int(figure * (1 + margin)), parse_metric(metric).is_size
        written = spell_size(limit) if is_size and margin else spell_number(limit)
        today = short_size(figure) if is_size else exact(figure)
        yield f"max.{metric} = {written}  # {today} at the start"
    if proposal.too_large_to_upload:
        yield f"# No upload limit: it is over PyPI's default of {short_size(UPLOAD_LIMIT)} already."
    if proposal.is_upload_limit:
        yield f"max.file_size = {spell_number(UPLOAD_LIMIT)}  # PyPI's default for one file"
        yield "keep = true  # always checked; tighten and accept leave it alone"
    if proposal.limits_growth:
        yield "# Growth since the baseline (--base or --store). Up to the floor always passes."
        yield f"max_growth.file_size = {_GROWTH}"
    if proposal.limits_installed_growth:
        yield f"max_growth.installed_size = {_GROWTH}"
    if proposal.stripped:
        yield "stripped = true  # fails if symbols or debug information come back"
    if proposal.gpu_archs:
        yield _list("gpu_archs.allow", proposal.gpu_archs)
    if proposal.dependencies is not None:
        yield "# A binary that needs any other library fails the check."
        yield _list("dependencies.allow", proposal.dependencies)


def _list(key: str, values: Sequence[str]) -> str:
    items = [quoted(value) for value in values]
    if len(line := f"{key} = [{', '.join(items)}]") <= _WIDTH:
        return line
    rows = ["   "]
    for item in items:
        if rows[-1].strip() and len(rows[-1]) + len(item) + 2 > _WIDTH:
            rows.append("   ")
        rows[-1] += f" {item},"
    return "\n".join([f"{key} = [", *rows, "]"])
