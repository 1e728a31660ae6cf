"""`python -m fuzzing.lines CORPUS`: the lines of a parser that its kept inputs do not reach."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType

from fuzzing.parsers import PARSERS
from sizeguard import SizeguardError


def _in_functions(code: CodeType, is_inside: bool = False) -> Iterator[int]:
    if is_inside:
        yield from (line for *_, line in code.co_lines() if line and line != code.co_firstlineno)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            is_function = inner.co_flags & inspect.CO_OPTIMIZED and inner.co_name[0] != "<"
            yield from _in_functions(inner, is_inside or bool(is_function))


def main(corpus: Path) -> None:
    parser = PARSERS[corpus.parent.name]
    left = {f: set(_in_functions(compile(Path(f).read_bytes(), f, "exec"))) for f in parser.files}
    total = sum(map(len, left.values()))

    def trace(frame, *_):
        if lines := left.get(frame.f_code.co_filename):
            lines.discard(frame.f_lineno)
            return trace
        return None

    sys.settrace(trace)
    for path in corpus.iterdir():
        with suppress(SizeguardError):
            parser.parse(path.read_bytes())
    sys.settrace(None)
    for file, lines in sorted(left.items()):
        if lines:
            print(f"{file}:", *sorted(lines))
    print(f"{corpus.parent.name}: {total - sum(map(len, left.values()))} of {total} lines reached")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
