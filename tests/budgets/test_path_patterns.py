"""Path patterns, against examples, git, and the matcher of the release."""

import fnmatch
import random
import subprocess
from itertools import product

import pytest
from support.snapshots import binary, snapshot, wheel

from sizeguard import BudgetError, check
from sizeguard.budgets.editing.proposal import library_glob
from sizeguard.system.globs import path_matcher

NAMES = ["a", "b", "ab", "a.b"]
PATHS = ["/".join(parts) for depth in (1, 2, 3, 4) for parts in product(NAMES, repeat=depth)]


@pytest.fixture
def verdict(one_budget):
    def judge(line, path):
        return check(snapshot(wheel(files=[path])), one_budget(line)).status

    return judge


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("**/tests/**/*.py", "pkg/tests/test_a.py"),
        ("**/tests/**/*.py", "tests/unit/test_a.py"),
        ("p/tests/", "p/tests/bin.pdb"),
        ("*/tests/", "p/sub/tests/bin.pdb"),
        ("tests/", "p/tests/sub/bin.pdb"),
        ("/p/tests/*", "p/tests/sub/bin.pdb"),
        ("/p/tests/*", "./p/tests/bin.pdb"),
        ("*/testdata/*", r"pkg\testdata\big.bin"),
        ("secret.key", r"pkg\secret.key"),
        (r"pkg\testdata\*", r"pkg\testdata\big.bin"),
        (r"pkg\\testdata\\", "pkg/testdata/big.bin"),
        ("data[1]/", "p/data[1]/x"),
    ],
)
def test_a_pattern_matches_as_meant_in_both_lists(verdict, pattern, path):
    assert verdict(f"files.deny = ['{pattern}']", path) == "fail"
    assert verdict(f"files.allow = ['{pattern}']", path) == "pass"


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("tests/", "p/tests"),
        ("tests", "p/unittests/a.py"),
        ("p/tests/", "q/p/tests/a.py"),
        ("/*.txt", "p/a.txt"),
        ("lib*.so", "p/lib/core.so"),
    ],
)
def test_a_pattern_matches_no_more_than_meant(verdict, pattern, path):
    assert verdict(f"files.deny = ['{pattern}']", path) == "pass"


def test_a_bare_folder_name_denies_but_neither_allows_nor_selects(verdict, one_budget):
    assert verdict("files.deny = ['tests']", "p/tests/a.py") == "fail"
    assert verdict("files.allow = ['tests']", "p/tests/a.py") == "fail"
    build = snapshot(wheel(binary("tool/libx.so")))
    for selector, status in (("tool", "error"), ("tool/", "fail")):
        budgets = one_budget(f"binary = '{selector}'", "max.file_size = 1")
        assert check(build, budgets).status == status


def test_a_leading_slash_of_a_dependency_is_an_absolute_path(one_budget):
    build = snapshot(wheel(binary(dependencies=["libz.so", "/opt/brew/lib/libx.dylib"])))
    for pattern in ("/*", "/opt/brew/", "/opt/brew"):
        (finding,) = check(build, one_budget(f"dependencies.deny = ['{pattern}']")).findings
        assert finding.offenders == ["/opt/brew/lib/libx.dylib"]


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        (r'files.deny = ["p\tests"]', "single quotes"),
        (r'files.deny = ["\tests"]', "single quotes"),
        (r'binary = "p\bin"', "single quotes"),
        (r'symbols.deny = ["a*\nb*"]', "as a list"),
        (r'dependencies.deny = ["\u200blibz*"]', "invisible"),
        ('files.deny = ["/"]', "every file"),
        ('files.allow = ["*", "!*.pdb"]', "deny list"),
        ('files.deny = ["*.{pdb,debug}"]', "list each"),
    ],
)
def test_a_pattern_that_cannot_match_is_refused(one_budget, line, hint):
    with pytest.raises(BudgetError, match=r"budgets\.toml:3") as caught:
        one_budget(line, "stripped = true")
    assert hint in caught.value.hint
    assert caught.value.line == 3


@pytest.mark.parametrize("name", ["!x.so", "x{a,b}.so"])
def test_the_patterns_that_init_writes_are_not_refused(verdict, name):
    assert verdict(f"files.deny = ['{library_glob(name, [])}']", name) == "fail"


def released_match(pattern, path):
    portable = pattern.replace("\\", "/").removeprefix("./")
    forms = [portable.replace("**/", stand_in) for stand_in in ("*/", "")]
    forms += [form.replace("[", "[[]") for form in forms]
    texts = (path, path.rpartition("/")[2])
    return any(fnmatch.fnmatchcase(text, form) for text in texts for form in forms)


def test_whatever_the_release_matched_still_matches():
    chance = random.Random(1)
    tokens = ["a", "b", "/", "\\", ".", "./", "*", "*", "**", "**/", "?", "[", "]", "[!a]", "[^a]"]
    matched = 0
    for _ in range(600):
        pattern = "".join(chance.choices(tokens, k=chance.randint(1, 5)))
        matchers = [path_matcher([pattern], folders=on, absolute=on) for on in (False, True)]
        for _ in range(60):
            path = "".join(chance.choices("aabb//\\.[]", k=chance.randint(1, 6)))
            if released_match(pattern, path):
                matched += 1
                assert all(matches(path) for matches in matchers), (pattern, path)
    assert matched > 1000


def test_a_deny_pattern_matches_what_git_ignores(tmp_path):
    chance = random.Random(2)
    parts = [*NAMES, "**", "**", "*", "a*", "*b", "*.*", "a*b", "?", "[!a]", "[a-b]b"]
    patterns = [
        chance.choice(["", "/"])
        + "/".join(chance.choices(parts, k=chance.randint(1, 4)))
        + chance.choice(["", "", "/"])
        for _ in range(200)
    ]
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for number, pattern in enumerate(patterns):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / ".gitignore").write_text(f"{pattern}\n")
    asked = "\n".join(f"{number}/{path}" for number in range(len(patterns)) for path in PATHS)
    command = ["git", "check-ignore", "--no-index", "--stdin"]
    done = subprocess.run(command, cwd=tmp_path, input=asked, capture_output=True, text=True)
    ignored = set(done.stdout.split())
    assert len(ignored) > 1000, done.stderr
    for number, pattern in enumerate(patterns):
        ours = set(filter(path_matcher([pattern], folders=True), PATHS))
        gits = {path for path in PATHS if f"{number}/{path}" in ignored}
        assert ours >= gits, pattern
        can_cross = set(pattern.replace("**/", "")) & set("*?!")
        assert ours == gits or (can_cross and not pattern.startswith("/")), pattern


@pytest.mark.parametrize("pattern", ["**/a/" * 40, "/" + "**/a*/" * 40, "*a" * 40, "**/*a*/" * 40])
def test_many_wildcards_do_not_multiply_the_work(pattern):
    # A matcher that tries every way to share out the path would never finish.
    matches = path_matcher([pattern + "b"], folders=True)
    assert not matches("a/" * 200 + "a" * 200)
    assert matches("a/" * 200 + "ab" * ("/" not in pattern) + "b" * ("/" in pattern))
