"""Write the first budgets into a file."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby

from sizeguard.budgets.discovery import budget_path
from sizeguard.budgets.editing.draft import Draft, line_end
from sizeguard.budgets.editing.proposal import Proposal, propose
from sizeguard.budgets.editing.spelling import number, quoted, size
from sizeguard.budgets.lines import layout_of
from sizeguard.errors import BudgetError
from sizeguard.snapshot.model import Artifact
from sizeguard.system.text import Edit
from sizeguard.system.wording import exact, short_size

_PREAMBLE = """\
# Size budgets. A job that builds one platform checks it with --only 'NAME*'.
#   sizeguard check dist/
#   sizeguard budget tighten dist/               after shrinking
#   sizeguard budget accept dist/ --reason WHY   to raise a broken limit
"""
_WIDTH = 88


def would_overwrite(draft: Draft) -> bool:
    """A pyproject.toml is there for other tools too, so only its budgets count."""
    if draft.path.name != "pyproject.toml":
        return draft.path.exists()
    return bool(_budget_ranges(draft.text, budget_path(draft.text, draft.path)))


def start(draft: Draft, artifacts: Sequence[Artifact], margin: Fraction) -> Draft:
    """Replace the file's budgets, and keep its other tables."""
    text = draft.text
    try:
        key = budget_path(text, draft.path)
        ranges = _budget_ranges(text, key)
    except BudgetError:
        if draft.path.name == "pyproject.toml":
            raise
        key, ranges = ("budget",), [(0, len(text))]
    removed = [Edit(begin, end, "") for begin, end in ranges]
    rest = text
    for begin, end in reversed(ranges):
        rest = rest[:begin] + rest[end:]
    blocks = [] if _PREAMBLE in rest else [_PREAMBLE]
    blocks += ["".join(f"{line}\n" for line in _lines(p, key, margin)) for p in propose(artifacts)]
    gap = "\n" * max(0, 2 - (len(rest) - len(rest.rstrip("\n")))) if rest else ""
    return draft.changed([*removed, Edit(len(text), len(text), gap + "\n".join(blocks))])


def _budget_ranges(text: str, key: tuple[str, ...]) -> list[tuple[int, int]]:
    ranges = []
    for ours, group in groupby(layout_of(text).statements, lambda item: item[0][: len(key)] == key):
        if ours:
            run = list(group)
            ranges.append((run[0][1], min(len(text), line_end(text, run[-1][2]) + 1)))
    return ranges


def _lines(proposal: Proposal, key: tuple[str, ...], margin: Fraction) -> Iterator[str]:
    yield f"[[{'.'.join(key)}]]"
    yield f"name = {quoted(proposal.name)}"
    for field in ("artifact", "binary", "format", "arch", "kind"):
        if values := getattr(proposal.selector, field):
            yield _list(field, values) if values[1:] else f"{field} = {quoted(values[0])}"
    for metric, figure in proposal.figures.items():
        limit, is_size = int(figure * (1 + margin)), metric.endswith("_size")
        written = size(limit) if is_size and margin else number(limit)
        today = short_size(figure) if is_size else exact(figure)
        yield f"max.{metric} = {written}  # {today} at the start"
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
