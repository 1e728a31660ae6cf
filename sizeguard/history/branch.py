"""A store's files on a git branch, reached through plumbing alone."""

import io
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sizeguard.errors import ContentError, InputError
from sizeguard.history.record import MARKER
from sizeguard.system.git import FETCH, Git, GitError

_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "sizeguard"), ("EMAIL", "sizeguard@invalid"))
}
_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed")
_ATTEMPTS = 60
# A push that fails while the branch stands still has not lost a race.
_ATTEMPTS_WITHOUT_RACE = 4


class Branch:
    def __init__(self, branch: str) -> None:
        self._git = Git(_IDENTITY)
        self._spec, self._ref = f"git:{branch}", f"refs/heads/{branch}"
        self._last_seen = f"refs/sizeguard/{branch}"  # lets the next fetch bring only what is new
        self._blobs: dict[str, str] = {}
        try:
            self._git.run("rev-parse", "--git-dir")
        except GitError as error:
            hint = "run it in a clone, or use a directory as the store"
            raise InputError(f"{self._spec} cannot be opened: {error}", hint) from error
        if branch.startswith("-") or self._ref != self._git.ask(
            "check-ref-format", "--normalize", self._ref
        ):
            raise InputError(f"{self._spec} does not name a branch", "try git:size-history")
        self._remote = self._git.remote()
        self._tip = self._current_tip()

    def name(self, path: str) -> str:
        return f"{self._spec}:{path}"

    def under(self, folders: Sequence[str]) -> list[str]:
        if not self._tip or not folders:
            return []
        listing = self._git.text("ls-tree", "-rz", "--full-tree", self._tip, "--", *folders)
        rows = (row.partition("\t") for row in listing.split("\0") if row)
        found = {path: entry.split()[2] for entry, _, path in rows}
        self._blobs |= found
        return list(found)

    def read(self, paths: Sequence[str]) -> Iterator[bytes | ContentError | None]:
        if not self._tip or not paths:
            yield from [None] * len(paths)
            return
        wanted = "".join(self._blobs.get(path, f"{self._tip}:{path}") + "\n" for path in paths)
        answers = io.BytesIO(self._git.run("cat-file", "--batch", stdin=wanted.encode()))
        for _ in paths:
            size = answers.readline().split()[-1]
            if size.isdigit():
                yield answers.read(int(size))
                answers.read(1)
            else:
                yield None

    def write(self, files: Mapping[str, bytes], message: str) -> None:
        """Add the files in one commit. After losing a race, build it again on the winner's."""
        blobs = {
            path: self._git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
            for path, content in files.items()
        }
        stalled = 0
        for attempt in range(1, _ATTEMPTS + 1):
            before = self._tip
            tree = self._tree_with(before, blobs)
            if before and tree == self._git.text("rev-parse", f"{before}^{{tree}}"):
                return
            parent = ("-p", before) if before else ()
            commit = self._git.text("commit-tree", "--no-gpg-sign", *parent, "-m", message, tree)
            try:
                self._publish(commit)
            except GitError as error:
                time.sleep(random.uniform(0.05, min(0.2 * attempt, 3)))
                self._tip = self._current_tip()
                stalled = stalled + 1 if self._tip == before else 0
                if stalled == _ATTEMPTS_WITHOUT_RACE or attempt == _ATTEMPTS:
                    hint = "the job needs to push to this branch; on GitHub, `contents: write`"
                    raise GitError(f"{self._spec} cannot be written: {error}", hint) from error
            else:
                self._tip = commit
                self._blobs |= blobs
                return

    def _publish(self, commit: str) -> None:
        if self._remote:
            target = f"{commit}:{self._ref}"
            self._git.run(*_PUSH, "--recurse-submodules=no", "--", self._remote, target)
            self._git.ask("update-ref", self._last_seen, commit)
        elif f"branch {self._ref}" in self._git.text("worktree", "list", "--porcelain").split("\n"):
            raise InputError(f"{self._spec} is checked out", "record from another branch")
        else:
            self._git.run("update-ref", self._ref, commit, self._tip or "")

    def _current_tip(self) -> str | None:
        # A branch begun before the clone had a remote is carried on, and pushed.
        tip = (self._remote and self._fetch(self._remote)) or self._git.resolve(self._ref)
        if tip and not self._git.ask("ls-tree", "--full-tree", tip, "--", MARKER):
            raise InputError(
                f"{self._spec} is not a sizeguard store: the branch has no {MARKER}",
                "name a new branch, such as git:size-history",
            )
        return tip

    def _fetch(self, remote: str) -> str | None:
        try:
            rows = self._git.text("ls-remote", "--", remote, self._ref).splitlines()
            tip = next((row.split()[0] for row in rows if row.endswith(f"\t{self._ref}")), None)
            if tip and tip != self._git.resolve(self._last_seen):
                # Without --depth, which would change where the user's clone is shallow.
                self._git.run(*FETCH, "--", remote, self._ref)
                self._git.ask("update-ref", self._last_seen, tip)
        except GitError as error:
            hint = f"check that `git fetch {remote}` works here without asking for a password"
            raise InputError(f"{self._spec} cannot be reached: {error}", hint) from error
        return tip

    def _tree_with(self, tree: str | None, blobs: Mapping[str, str]) -> str:
        """Rewrite only the trees on the way to the new files."""
        listing = self._git.run("ls-tree", "-z", "--full-tree", tree) if tree else b""
        rows = (row.partition(b"\t") for row in listing.split(b"\0") if row)
        entries = {name: entry.decode() for entry, _, name in rows}
        folders: dict[bytes, dict[str, str]] = defaultdict(dict)
        for path, blob in blobs.items():
            first, _, rest = path.partition("/")
            if rest:
                folders[first.encode()][rest] = blob
            else:
                entries[first.encode()] = f"100644 blob {blob}"
        for name, inner in folders.items():
            old = entries[name].split()[2] if name in entries else None
            entries[name] = f"040000 tree {self._tree_with(old, inner)}"
        listing = b"".join(b"%s\t%s\0" % (entry.encode(), name) for name, entry in entries.items())
        return self._git.text("mktree", "-z", stdin=listing)
