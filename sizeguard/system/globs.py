"""Patterns for names and paths, which match the same way on every host."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterable

from sizeguard.errors import ContentError

Matcher = Callable[[str], bool]

_SET = r"\[[!^]?+\]?+[^\]]*+\]"
_ANY_FOLDERS = ".*?(?<![^/])"


def text_matcher(patterns: Iterable[str], *, ignore_case: bool = False) -> Matcher:
    """Match a whole text against any pattern. With no patterns, nothing matches."""
    readings = {form for pattern in patterns for form in _bracket_readings(pattern)}
    return _any_of(map(fnmatch.translate, readings), ignore_case)


def path_matcher(
    patterns: Iterable[str],
    *,
    ignore_case: bool = False,
    folders: bool = False,
    absolute: bool = False,
) -> Matcher:
    """Match a path as a shell pattern in which `*` crosses folders, or as a `.gitignore` line.

    A pattern that ends in a slash matches all that is in that folder. With `folders`, any pattern
    that matches a folder does, which is safe only where a match is a failure.
    With `absolute`, a leading slash is part of the path, and not the top of an artifact.
    """
    portable = [pattern.replace("\\", "/") for pattern in patterns]
    as_shell = text_matcher(
        (
            p.removeprefix("./").replace("**/", stand_in)
            for p in portable
            for stand_in in ("*/", "")
        ),
        ignore_case=ignore_case,
    )
    readings = {
        form for pattern in portable if _parts(pattern) for form in _bracket_readings(pattern)
    }
    as_line = _any_of((_line_regex(form, folders, absolute) for form in readings), ignore_case)

    def matches(path: str) -> bool:
        slashed = path.replace("\\", "/")
        root = "/" if absolute and slashed.startswith("/") else ""
        plain = root + "/".join(_parts(slashed))
        spellings = {path, plain, path.rpartition("/")[2], plain.rpartition("/")[2]}
        return as_line(plain) or any(map(as_shell, spellings))

    return matches


def require_text_pattern(written: str) -> None:
    """Raise `ContentError` for characters that no name holds, and that an editor does not show."""
    # Space around a pattern is ignored, but "\tests" is a tab and "ests".
    text = written.rstrip() if re.match(r"[\t\n\r\f][^\W\d_]", written) else written.strip()
    for character in text:
        category = unicodedata.category(character)
        if category in ("Cc", "Cf"):
            raise ContentError(
                f"can never match, as it holds the character U+{ord(character):04X}",
                "in double quotes a backslash starts an escape: write / or use 'single quotes'; "
                "give several patterns as a list"
                if category == "Cc"
                else "it is invisible: type the pattern again",
            )


def require_path_pattern(pattern: str) -> None:
    """Raise `ContentError` for a pattern that would not match what its author means."""
    if not _parts(pattern.replace("\\", "/")):
        raise ContentError("can never match, as it names nothing", "write * for every file")
    if pattern.startswith("!"):
        raise ContentError(
            "starts with !, but a pattern cannot be negated",
            f"use a deny list or a narrower pattern; for a name with a !, write **/{pattern}",
        )
    if re.search(r"\{[^{}]*,[^{}]*\}", re.sub(_SET, "", pattern)):
        raise ContentError(
            "has {a,b}, which is not expanded", "list each pattern; for a brace itself, write [{]"
        )


def _any_of(sources: Iterable[str], ignore_case: bool) -> Matcher:
    source = "|".join(sorted(sources)) or "(?!)"
    match = re.compile(source, re.DOTALL | (re.IGNORECASE if ignore_case else 0)).match
    return lambda text: match(text) is not None


def _bracket_readings(pattern: str) -> tuple[str, str]:
    # Brackets are tried as plain text too: names hold them, as in `operator[]` and `[abi:cxx11]`.
    return pattern, pattern.replace("[", "[[]")


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".")]


def _line_regex(pattern: str, folders: bool, absolute: bool) -> str:
    """Read a pattern as `.gitignore` does, except that `*` may cross folders as in a shell pattern.

    Each piece between wildcards takes its first match and is never tried again, as that leaves the
    most for the rest. So time does not multiply with the number of wildcards.
    """
    parts = _parts(pattern)
    is_name = len(parts) == 1 and not pattern.startswith(("/", "./"))
    if pattern.endswith(("/", "/.")):
        end = "/"
    else:
        end = r"(?:/|\Z)" if folders or not parts[-1].strip("*") else r"\Z"
    if absolute and pattern.startswith("/"):
        parts.insert(0, "")
    crosses = not is_name and (absolute or not pattern.startswith("/"))
    runs: list[list[str]] = [[], []] if is_name else [[]]  # of the parts between two `**`
    for part in parts[:-1]:
        if len(part) > 1 and not part.strip("*"):
            runs.append([])
        else:
            runs[-1].append(part)
    runs[-1].append(parts[-1])
    regex = ""
    for index, run in enumerate(runs):
        if not run:
            continue
        lead = _ANY_FOLDERS if index else ""
        if crosses:
            body = _wildcard_regex("/".join(run), ".", lead)
        else:
            body = lead + "/".join(_wildcard_regex(part, "[^/]") for part in run)
        regex += f"(?>{body}{end if run is runs[-1] else '/'})"
    return regex


def _wildcard_regex(pattern: str, filler: str, lead: str = "") -> str:
    """`filler` is what `*` repeats, and `lead` may come before the first piece."""
    pieces = [lead]
    for token in re.findall(rf"(?s){_SET}|\*+|.", pattern):
        if token.startswith("*"):
            pieces.append(f"{filler}*?")
        elif token == "?":
            pieces[-1] += "[^/]"
        elif len(token) > 1:
            # The last two characters of a translation tie it to the end of the text.
            pieces[-1] += "(?!/)" + fnmatch.translate(re.sub(r"^\[\^", "[!", token))[:-2]
        else:
            pieces[-1] += re.escape(token)
    return "".join(f"(?>{piece})" for piece in pieces[:-1]) + pieces[-1]
