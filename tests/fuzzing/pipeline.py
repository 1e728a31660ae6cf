"""Put one input through its reader, or all that the commands do. What escapes is a fault."""

from contextlib import suppress
from pathlib import Path

import sizeguard
from fuzzing.cases import FAMILIES, Case
from fuzzing.commands import TOP, measured, use
from sizeguard import CheckResult, SizeguardError, Snapshot
from sizeguard.budgets.checking.saved import read_results
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.check.comment import Room, comment_view
from sizeguard.output.views.check.screen import check_view


def is_accepted(family: str, case: Case, path: Path, in_full: bool) -> bool:
    """False if it is refused, which has to be by name and not for want of memory."""
    if (case.role == "files" or not in_full) and (read := FAMILIES[family].read):
        with suppress(SizeguardError):
            read(case.content)
            return True
        return False
    path.write_bytes(case.content)
    try:
        loaded = _load(case, path, in_full)
    except SizeguardError as error:
        if path.name not in error.message or "more memory" in error.message:
            raise
        error.message.encode()  # it has to be printable
        return False
    finally:
        path.unlink()
    if isinstance(loaded, CheckResult):
        render_markdown(check_view(loaded))
        render_markdown(comment_view([loaded], Room(TOP, TOP, TOP)))
    elif in_full:
        use(loaded, measured(case.original))
    return True


def _load(case: Case, path: Path, in_full: bool) -> Snapshot | CheckResult:
    match case.role:
        case "artifact" if not in_full:
            return sizeguard.measure(path, symbols=False)
        case "artifact":
            return sizeguard.measure(path, compile_units=True, deflate=True, graph=True)
        case "debug file":
            return sizeguard.measure(case.original, debug_files=path, compile_units=True)
        case "measurements":
            figures = sizeguard.load_measurements(path)
            return sizeguard.measure(case.original, symbols=in_full, measurements=figures)
        case "budgets":
            built = measured(case.original)
            return sizeguard.check(built, sizeguard.load_budgets(path), base=built)
        case "result":
            return read_results([path])[0]
