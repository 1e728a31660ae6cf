"""Which wheel is taken, from the names alone."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from packaging.tags import parse_tag

from sizeguard.analysis.pairing import releases
from sizeguard.analysis.pairing.nearness import Python
from sizeguard.snapshot.model import PublishedFile

CP312 = Python("cp", 3, 12)
LINUX = "manylinux_2_17_x86_64"
MUSL = "musllinux_1_2_x86_64"


def files(*names):
    return [PublishedFile(f"p-{name}.whl", name.split("-")[0], False, "") for name in names]


def chosen(names, wanted):
    """The same in either order of the listing."""
    first, second = (releases.nearest(files(*order), wanted) for order in (names, names[::-1]))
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
        ("win_arm64", None, ["win_amd64"]),
        ("win_arm64", "any", ["win_amd64"]),
        ("macosx_11_0_arm64", "macosx_11_0_universal2", ["macosx_11_0_x86_64", "any"]),
        ("macosx_11_0_universal2", "macosx_11_0_arm64", ["any"]),
        ("macosx_13_0_arm64", "macosx_12_0_arm64", ["macosx_11_0_arm64", "macosx_14_0_arm64"]),
        ("any", LINUX, ["macosx_11_0_arm64"]),
    ],
)
def test_a_baseline_is_what_a_user_of_the_platform_would_have_installed(own, best, others):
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


RELEASES = "0.0.1 0.1 1.9 1.10 2.0rc1 2.0 2.1b1"


@pytest.mark.parametrize(
    ("own", "published", "baseline"),
    [
        ("1.10", RELEASES, "1.10"),
        ("1.10+g1a2b", RELEASES, "1.10"),
        ("1.10.1.dev3+g1a2b", RELEASES, "1.10"),
        ("1.9.1", RELEASES, "1.9"),
        ("2.1", RELEASES, "2.0"),
        ("2.1.dev4", RELEASES, "2.0"),
        ("2.0.dev0", RELEASES, "2.0"),
        ("2.1b1", RELEASES, "2.1b1"),
        ("2.1b2", RELEASES, "2.1b1"),
        ("0.1", RELEASES, "0.1"),
        ("0.1.dev1+g1a2b", RELEASES, "2.0"),
        ("0.0.1.dev1", RELEASES, "2.0"),
        ("0.0.post1.dev1", RELEASES, "2.0"),
        ("0+untagged.1.g1a2b", RELEASES, "2.0"),
        ("0.0.0", RELEASES, "2.0"),
        ("0.5", "1.0 2.0", "2.0"),
        ("1.0b2", "1.0a1 1.0b1", "1.0b1"),
        ("1.1.dev1", "1.0a1 1.0b1", "1.0b1"),
        ("0.1.dev1", "1.0a1 1.0b1", "1.0b1"),
    ],
)
def test_a_baseline_is_the_release_that_the_build_follows(own, published, baseline):
    names = [f"{version}-py3-none-any" for version in published.split()]
    assert chosen(names, beside("py3-none-any", own)) == f"{baseline}-py3-none-any"


def test_a_yanked_release_is_a_last_resort():
    old, new = files("1-py3-none-any", "2-py3-none-any")
    new = replace(new, yanked=True)
    wanted = beside("py3-none-any")
    assert [releases.nearest(found, wanted) for found in ([old, new], [new])] == [old, new]


def test_a_new_platform_is_not_counted_from_a_pure_wheel_that_an_sdist_has_replaced():
    published = files("0.0.1-py3-none-any", f"2-cp312-cp312-{LINUX}")
    wanted = beside("cp312-cp312-win_amd64")
    assert releases.nearest(published, wanted) == published[0]
    assert (
        releases.nearest([*published, PublishedFile("p-2.tar.gz", "2", False, "")], wanted) is None
    )


def test_an_older_release_is_better_than_another_python_only_if_one_was_named():
    names = [f"1-cp38-cp38-{LINUX}", f"2-cp399-cp399-{LINUX}"]
    assert chosen(names, beside(f"cp38-cp38-{LINUX}")) == names[0]
    assert chosen(names, releases.for_platform(LINUX, Python("cp", 3, 8))) == names[0]
    assert chosen(names, releases.for_platform(LINUX, None)) == names[1]


def test_a_pure_placeholder_does_not_beat_the_nearest_python():
    names = ["0.0.1-py3-none-any", f"2-cp311-cp311-{LINUX}"]
    assert chosen(names, releases.for_platform(LINUX, CP312)) == names[1]


def test_a_mac_wheel_with_a_new_tag_is_not_counted_from_one_twice_its_size():
    thin, both = "macosx_10_12_x86_64", "macosx_11_0_arm64.macosx_10_12_universal2"
    names = [f"1-cp312-cp312-{thin}", f"1-cp312-cp312-{thin}.{both}"]
    assert chosen(names, beside("cp312-cp312-macosx_10_15_x86_64")) == names[0]
    assert chosen(names, beside(f"cp312-cp312-macosx_10_15_x86_64.{both}")) == names[1]
