"""Print a table row by row, as the figures come in."""


def head(*cells: str) -> None:
    row(*cells, "Target", "Result")
    print("|---" * (len(cells) + 2) + "|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def result(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
