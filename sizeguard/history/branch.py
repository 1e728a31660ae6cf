"""A store's files on a git branch, reached through plumbing alone."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from sizeguard.errors import ContentError, InputError
from sizeguard.history import trees
from sizeguard.history.record import MARKER
from sizeguard.system.git import FETCH, Git, GitError, OwnershipError, TooLargeError

_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "sizeguard"), ("EMAIL", "sizeguard@invalid"))
}
_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed")
_ATTEMPTS = 60
# A push that fails while the branch stands still has not lost a race.
_ATTEMPTS_WITHOUT_RACE = 4
_PERMISSION_HINT = "the job needs to push to this branch; on GitHub, `contents: write`"
_SIZE_HINT = (
    "the remote limits the size of a file, a push or the repository: raise that limit, "
    "record fewer artifacts at a time, or use a directory as the store"
)


class Branch:
    def __init__(self, branch: str) -> None:
        self._git = Git(_IDENTITY)
        self._spec, self._ref = f"git:{branch}", f"refs/heads/{branch}"
        self._last_seen = f"refs/sizeguard/{branch}"  # lets the next fetch bring only what is new
        self._blobs: dict[str, str] = {}
        try:
            self._git.run("rev-parse", "--git-dir")
        except GitError as error:
            elsewhere = "run it in a clone, or use a directory as the store"
            hint = error.hint if isinstance(error, OwnershipError) else elsewhere
            raise InputError(f"{self._spec} cannot be opened: {error}", hint) from error
        if branch.startswith("-") or self._ref != self._git.ask(
            "check-ref-format", "--normalize", self._ref
        ):
            raise InputError(f"{self._spec} does not name a branch", "try git:size-history")
        self._remote = self._git.remote()
        self.is_partial = bool(self._remote) and (
            self._git.ask("config", "--type=bool", f"remote.{self._remote}.promisor") == "true"
            or self._git.ask("config", "extensions.partialClone") == self._remote
        )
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

    def prefetch(self, paths: Sequence[str]) -> None:
        """Get what a partial clone lacks in one fetch. Left to itself, git makes one for each."""
        if not self.is_partial or not self._remote:
            return
        self._look_up(paths)
        wanted = {self._blobs[path] for path in paths if path in self._blobs}
        # With --missing, git does not fetch in order to answer.
        listing = ("rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin")
        if wanted:
            wanted -= set(self._git.text(*listing, stdin=trees.lines(wanted)).split())
        if not wanted:
            return
        try:
            self._git.run(
                *(*FETCH, "--filter=blob:none", "--stdin", "--", self._remote),
                stdin=trees.lines(wanted),
                settings=["fetch.negotiationAlgorithm=noop"],  # having a commit says nothing here
            )
        except GitError as error:
            # Not an InputError, which would be taken for one damaged record among sound ones.
            raise GitError(*self._unreachable(error)) from error

    def read(self, paths: Sequence[str]) -> Iterator[bytes | ContentError | None]:
        self._look_up(paths)
        self.prefetch(paths)
        ids = [self._blobs.get(path) for path in paths]
        objects = trees.read_objects(self._git, list(filter(None, ids)))
        for blob in ids:
            found = next(objects) if blob else None
            yield found[1] if found else None

    def _look_up(self, paths: Sequence[str]) -> None:
        unknown = {path: path.rpartition("/") for path in paths if path not in self._blobs}
        folders = trees.read_folders(self._git, self._tip, {f for f, _, _ in unknown.values()})
        for path, (folder, _, name) in unknown.items():
            if entry := folders[folder].get(name.encode()):
                self._blobs[path] = entry.id

    def write(self, files: Mapping[str, bytes], message: str) -> bool:
        """Add the files in one commit. After losing a race, build it again on the winner's."""
        blobs = trees.write_blobs(self._git, files)
        stalled = 0
        for attempt in count(1):
            before = self._tip
            tree = trees.tree_with(self._git, before, blobs)
            if before and tree == self._git.text("rev-parse", f"{before}^{{tree}}"):
                return False
            parent = ("-p", before) if before else ()
            commit = self._git.text("commit-tree", "--no-gpg-sign", *parent, "-m", message, tree)
            try:
                self._publish(commit)
            except TooLargeError as error:
                raise GitError(f"{self._spec} cannot be written: {error}", _SIZE_HINT) from error
            except GitError as error:
                time.sleep(random.uniform(0.05, min(0.2 * attempt, 3)))
                self._tip = self._current_tip()
                stalled = stalled + 1 if self._tip == before else 0
                if stalled == _ATTEMPTS_WITHOUT_RACE or attempt == _ATTEMPTS:
                    message = f"{self._spec} cannot be written: {error}"
                    raise GitError(message, _PERMISSION_HINT) from error
            else:
                break
        self._tip = commit
        self._blobs |= blobs
        return True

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
                # A clone without trees would fetch them one at a time.
                with_trees = ("--filter=blob:none",) if self.is_partial else ()
                self._git.run(*FETCH, *with_trees, "--", remote, self._ref)
                self._git.ask("update-ref", self._last_seen, tip)
        except GitError as error:
            raise InputError(*self._unreachable(error)) from error
        return tip

    def _unreachable(self, error: GitError) -> tuple[str, str]:
        hint = f"check that `git fetch {self._remote}` works here without asking for a password"
        return f"{self._spec} cannot be reached: {error}", hint
