"""Read and write many git objects with a few processes, as a build can have thousands of files."""

import io
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sizeguard.system.git import Git, GitError

_TREE, _FILE = "40000", "100644"
_TYPES = {_TREE: "tree", "160000": "commit"}


class Entry(NamedTuple):
    mode: str
    id: str


def read_objects(git: Git, names: Sequence[str]) -> Iterator[tuple[str, bytes] | None]:
    """The type and content of each; None if there is no such object."""
    answers = io.BytesIO(git.run("cat-file", "--batch", stdin=lines(names)) if names else b"")
    for _ in names:
        *_, kind, size = answers.readline().split()
        if size.isdigit():
            yield kind.decode(), answers.read(int(size))
            answers.read(1)
        else:
            yield None


def read_folders(
    git: Git, commit: str | None, folders: Iterable[str]
) -> dict[str, dict[bytes, Entry]]:
    """The entries of each folder by name. The root is "", and a missing folder is empty."""
    listed: dict[str, dict[bytes, Entry]] = {folder: {} for folder in folders}
    if not commit:
        return listed
    row = re.compile(rb"0*(\d+) ([^\0]+)\0(.{%d})" % (len(commit) // 2), re.DOTALL)
    trees = read_objects(git, [f"{commit}:{folder}" for folder in listed])
    for entries, found in zip(listed.values(), trees, strict=True):
        if found and found[0] == "tree":
            for mode, name, identifier in row.findall(found[1]):
                entries[name] = Entry(mode.decode(), identifier.hex())
    return listed


def write_blobs(git: Git, files: Mapping[str, bytes]) -> dict[str, str]:
    """The id of each path's content."""
    try:
        with tempfile.TemporaryDirectory(prefix="sizeguard-") as folder:
            copies = [Path(folder, str(number)).absolute() for number in range(len(files))]
            for copy, content in zip(copies, files.values(), strict=True):
                copy.write_bytes(content)
            names = b"".join(bytes(copy) + b"\n" for copy in copies)
            ids = git.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names)
    except OSError as error:
        hint = "free some space, or set TMPDIR to another folder"
        raise GitError(f"a temporary file cannot be written: {error.strerror}", hint) from error
    return dict(zip(files, ids.split(), strict=True))


def tree_with(git: Git, commit: str | None, blobs: Mapping[str, str]) -> str:
    """The commit's tree with these files. Only the folders on the way to them are rewritten."""
    levels: dict[int, set[str]] = defaultdict(set, {0: {""}})
    for path in blobs:
        names = path.split("/")
        for depth in range(1, len(names)):
            levels[depth].add("/".join(names[:depth]))
    folders = read_folders(git, commit, set().union(*levels.values()))

    def put(path: str, entry: Entry) -> None:
        folder, _, name = path.rpartition("/")
        old = folders[folder].get(name.encode(), entry)
        if (old.mode == _TREE) != (entry.mode == _TREE):
            kind = "folder" if entry.mode == _TREE else "file"
            raise GitError(f"{path} in the store is not a {kind}", "delete it from the branch")
        folders[folder][name.encode()] = entry

    for path, blob in blobs.items():
        put(path, Entry(_FILE, blob))
    for depth in range(max(levels), 0, -1):
        level = list(levels[depth])
        for path, tree in zip(level, _make_trees(git, [folders[f] for f in level]), strict=True):
            put(path, Entry(_TREE, tree))
    return _make_trees(git, [folders[""]])[0]


def _make_trees(git: Git, trees: Sequence[Mapping[bytes, Entry]]) -> list[str]:
    listing = b"".join(
        b"".join(
            f"{entry.mode} {_TYPES.get(entry.mode, 'blob')} {entry.id}\t".encode() + name + b"\0"
            for name, entry in entries.items()
        )
        + b"\0"
        for entries in trees
    )
    # A partial clone lacks the files that are already on the branch.
    return git.text("mktree", "-z", "--missing", "--batch", stdin=listing).split()


def lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()
