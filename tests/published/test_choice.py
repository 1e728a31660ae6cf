"""Which wheel is taken, from the names alone."""

from types import SimpleNamespace

import pytest
from packaging.tags import parse_tag
from packaging.version import Version

from sizeguard.analysis import releases
from sizeguard.analysis.releases import Python
from sizeguard.snapshot.published import PublishedFile

CP312 = Python("cp", 3, 12)
LINUX = "manylinux_2_17_x86_64"
MUSL = "musllinux_1_2_x86_64"


def files(*names):
    return [PublishedFile(f"p-{name}.whl", name.split("-")[0], False, "") for name in names]


def chosen(names, wanted):
    """The same in either order of the listing."""
    first, second = (
        releases.newest(releases.releases(files(*order), wanted.before), wanted)
        for order in (names, names[::-1])
    )
    assert first == second
    return first and first.name.removeprefix("p-").removesuffix(".whl")


def beside(tags, version="9"):
    listed = sorted(map(str, parse_tag(tags)))
    wheel = SimpleNamespace(distribution="p", version=version, tags=listed)
    return releases.like(SimpleNamespace(name="p.whl", wheel=wheel), "p", None)


@pytest.mark.parametrize(
    ("own", "best", "others"),
    [
        ("cp312-cp312", "cp312-cp312", ["cp311-cp311", "cp313-cp313", "cp38-abi3", "py3-none"]),
        ("cp312-cp312", "cp38-abi3", ["cp311-cp311", "cp313-abi3"]),
        ("cp312-cp312", "cp311-abi3", ["cp38-abi3"]),
        ("cp312-cp312", "py3-none", ["cp311-cp311"]),
        ("cp312-cp312", "cp311-cp311", ["cp39-cp39", "cp313-cp313", "pp312-pypy312_pp73"]),
        ("cp39-cp39", "cp310-cp310", ["cp37-cp37m", "cp27-cp27mu"]),
        ("cp39-abi3", "cp38-abi3", ["cp39-cp39", "cp312-abi3"]),
        ("cp39-abi3", "cp310-abi3", ["cp39-cp39"]),
        ("cp313-cp313", "cp312-cp312", ["cp313-cp313t"]),
        ("cp313-cp313t", "cp313-cp313t", ["cp313-cp313", "cp39-abi3"]),
        ("cp314-cp314t", "cp313-cp313t", ["cp314-cp314", "cp39-abi3"]),
        ("pp310-pypy310_pp73", "pp39-pypy39_pp73", ["cp310-cp310", "cp38-abi3"]),
        ("py3-none", "py2.py3-none", ["cp312-cp312"]),
    ],
)
def test_the_same_python_is_best_and_then_the_nearest(own, best, others):
    names = [f"1-{python}-{LINUX}" for python in (best, *others)]
    assert chosen(names, beside(f"{own}-{LINUX}")) == names[0]


@pytest.mark.parametrize(
    ("own", "best", "others"),
    [
        ("linux_x86_64", LINUX, [MUSL, "manylinux_2_17_aarch64"]),
        ("musllinux_1_1_x86_64", MUSL, [LINUX]),
        ("manylinux2014_x86_64", LINUX, ["manylinux_2_28_x86_64", "manylinux1_x86_64"]),
        ("macosx_11_0_arm64", "macosx_12_0_arm64", ["macosx_11_0_universal2"]),
        ("macosx_11_0_universal2", "macosx_10_9_universal2", ["macosx_11_0_arm64"]),
        ("win32", "win32", ["win_amd64"]),
        (MUSL, None, [LINUX]),
        (
            "macosx_11_0_arm64",
            None,
            ["macosx_11_0_universal2"],
        ),  # half of it would look like a gain
        ("win_arm64", None, ["win_amd64", "any"]),
    ],
)
def test_a_baseline_is_for_the_same_platform(own, best, others):
    names = [f"1-cp312-cp312-{platform}" for platform in (best, *others) if platform]
    assert chosen(names, beside(f"cp312-cp312-{own}")) == (best and names[0])


@pytest.mark.parametrize(
    ("asked", "best", "others"),
    [
        ("windows-x86_64", "win_amd64", ["win32", "any"]),
        ("linux-aarch64", "manylinux_2_28_aarch64", [LINUX, "musllinux_1_2_aarch64"]),
        ("musllinux-x86_64", MUSL, [LINUX]),
        ("manylinux_2_28_x86_64", "manylinux_2_28_x86_64", [LINUX]),
        ("macos-arm64", "macosx_14_0_arm64", ["macosx_11_0_universal2"]),
        ("macosx_11_0_arm64", "macosx_11_0_universal2", ["macosx_11_0_x86_64"]),
        ("win_amd64", "any", []),
        ("any", "any", [LINUX]),
        ("win_amd64", None, ["any", LINUX]),
    ],
)
def test_a_platform_is_asked_for_by_tag_or_name(asked, best, others):
    names = [f"1-py3-none-{platform}" for platform in (best, *others) if platform]
    assert chosen(names, releases.for_platform(asked, CP312)) == (best and names[0])


def test_a_machine_with_musl_takes_its_own_wheel(monkeypatch):
    monkeypatch.setattr(releases, "platform_tags", lambda: ["linux_x86_64", MUSL])
    names = [f"1-cp312-cp312-{platform}" for platform in (MUSL, LINUX)]
    assert chosen(names, releases.for_platform("", CP312)) == names[0]


def test_the_later_build_of_a_wheel_is_taken():
    names = [f"1-{build}cp312-cp312-{LINUX}" for build in ("10-", "9-", "")]
    assert chosen(names, beside(f"cp312-cp312-{LINUX}")) == names[0]


@pytest.mark.parametrize(
    ("own", "earlier"),
    [("1.10", "1.9"), ("1.10.1.dev3+g1a2b", "1.10"), ("2.0rc2", "1.10"), ("1.9", None)],
)
def test_a_baseline_is_strictly_earlier_and_no_pre_release(own, earlier):
    names = [f"{version}-py3-none-any" for version in ("1.9", "1.10", "2.0rc1", "2.0")]
    wanted = beside("py3-none-any", own)
    assert wanted.before == Version(own)
    assert chosen(names, wanted) == (earlier and f"{earlier}-py3-none-any")


def test_an_older_release_is_better_than_another_python_only_if_one_was_named():
    names = [f"1-cp38-cp38-{LINUX}", f"2-cp399-cp399-{LINUX}"]
    assert chosen(names, beside(f"cp38-cp38-{LINUX}")) == names[0]
    assert chosen(names, releases.for_platform(LINUX, Python("cp", 3, 8))) == names[0]
    assert chosen(names, releases.for_platform(LINUX, None)) == names[1]


def test_a_pure_placeholder_does_not_beat_the_nearest_python():
    names = ["0.0.1-py3-none-any", f"2-cp311-cp311-{LINUX}"]
    assert chosen(names, releases.for_platform(LINUX, CP312)) == names[1]
