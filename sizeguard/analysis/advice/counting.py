"""Count each byte once, and never more bytes than there are. This holds whatever a rule claims."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sizeguard.analysis.advice import ADVICE_RULES
from sizeguard.analysis.advice.download import Prices
from sizeguard.analysis.advice.result import Suggestion, total


def priced(suggestion: Suggestion, prices: Prices) -> Suggestion:
    """Give it its download saving, and hold both savings to the files that they come from."""
    metrics = prices.artifact.metrics
    if ADVICE_RULES[suggestion.rule].is_warning:
        return suggestion
    room, download_room = metrics.installed_size, metrics.file_size
    if paths := _paths(suggestion, prices):
        room = min(room, sum(prices.members[path].size for path in paths))
        download_room = min(download_room, sum(map(prices.of_file, paths)))
    if (binary := prices.binary_of(suggestion)) and not suggestion.removed_files:
        room = min(room, binary.metrics.file_size)
    suggestion = replace(suggestion, saving=max(0, min(suggestion.saving, room)))
    if not prices.known:
        return replace(suggestion, download_saving=None, download_basis=None)
    size, basis = prices.of(suggestion)
    download = max(0, min(size, download_room))
    return replace(suggestion, download_saving=download, download_basis=basis)


def counted_once(suggestions: Sequence[Suggestion], prices: Prices) -> Iterator[Suggestion]:
    """Fill in what each of an artifact's findings adds to those before it."""
    metrics = prices.artifact.metrics
    installed = _Stock({path: m.size for path, m in prices.members.items()}, metrics.installed_size)
    download = _Stock({path: prices.of_file(path) for path in prices.members}, metrics.file_size)
    taken: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    removed = {path for suggestion in suggestions for path in suggestion.removed_files}
    deflated: dict[str, float] = {}  # the share of a stored member that an earlier finding leaves
    # Better compression gains only on what the others leave.
    for suggestion in sorted(suggestions, key=lambda suggestion: suggestion.recompresses):
        if suggestion.recompresses:
            paths = [path for path, member in prices.members.items() if not member.is_stored]
            left = sum(download.files[path] for path in paths)
            gain = (suggestion.download_saving or 0) * left // sum(map(prices.of_file, paths))
            yield replace(suggestion, download_additional=download.take(None, gain))
            continue
        if ADVICE_RULES[suggestion.rule].is_warning:
            yield replace(suggestion, download_additional=0 if prices.known else None)
            continue
        files = sorted(prices.members.keys() & suggestion.removed_files)
        member = prices.shrunk_member(suggestion)
        path = member.path if member else None
        # Removing a file also saves all that could be saved inside it.
        fresh = 0 if path in removed else _unclaimed(suggestion, taken)
        rest = max(0, suggestion.saving - prices.removed_size(suggestion))
        share = min(1, fresh / max(total(suggestion.claims), 1)) if rest else 0
        saved = installed.take_files(files, suggestion.saving)
        saved += installed.take(path, round(rest * share))
        packed = suggestion.download_saving or 0
        if suggestion.deflated_files:
            packed_saved = 0
            for name, size in suggestion.deflated_files.items():
                deflated[name] = size / max(prices.members[name].compressed_size or 0, 1)
                left = 0 if name in removed else installed.files[name]
                gain = (prices.members[name].compressed_size or 0) - size
                gain = gain * left // max(prices.members[name].size, 1)
                packed_saved += download.take(name, min(gain, packed - packed_saved))
        else:
            packed_rest = max(0, packed - sum(map(prices.of_file, files)))
            packed_rest = round(packed_rest * (share if rest else path not in removed))
            packed_saved = download.take_files(files, packed)
            packed_saved += download.take(path, round(packed_rest * deflated.get(path or "", 1)))
        yield replace(
            suggestion, additional=saved, download_additional=packed_saved if prices.known else None
        )


class _Stock:
    """The bytes that no finding has taken yet, by member and in all."""

    def __init__(self, files: dict[str, int], whole: int) -> None:
        self.files, self._whole = files, whole

    def take(self, path: str | None, wanted: int) -> int:
        size = max(0, min(wanted, self._whole, wanted if path is None else self.files[path]))
        self._whole -= size
        if path is not None:
            self.files[path] -= size
        return size

    def take_files(self, paths: Sequence[str], most: int) -> int:
        size = 0
        for path in paths:
            size += self.take(path, most - size)
        return size


def _paths(suggestion: Suggestion, prices: Prices) -> set[str]:
    """The members that its bytes come from; none if it does not say."""
    member = prices.shrunk_member(suggestion)
    paths = prices.members.keys() & {*suggestion.removed_files, *suggestion.deflated_files}
    if member and (suggestion.binary or not paths):
        return paths | {member.path}
    return paths


def _unclaimed(suggestion: Suggestion, taken: dict[tuple[str, str], dict[int, int]]) -> int:
    fresh = 0
    for kind, rows in suggestion.claims.items():
        earlier = taken[suggestion.target, kind]
        for row, size in rows.items():
            if (more := size - earlier.get(row, 0)) > 0:
                fresh += more
                earlier[row] = size
    return fresh
