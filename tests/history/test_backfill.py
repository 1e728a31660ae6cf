"""Old releases come in version order, whatever their dates."""

import zipfile

import pytest
from support.paths import DEMO_WHEEL

from sizeguard.history.store import open_store

VERSIONS = ["1.2", "1.9", "1.10rc1", "1.10"]


def release(folder, version, year, platform="linux_x86_64"):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"demo-{version}-py3-none-{platform}.whl", "w") as wheel:
        wheel.writestr(zipfile.ZipInfo("demo/version", (year, 6, 1, 0, 0, 0)), version)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("years", "estimated"),
    [
        ([2020, 2021, 2022, 2023], []),
        ([1980] * 4, VERSIONS),
        ([2020, 2030, 2021, 2022], ["1.9"]),
        ([1980, 2021, 1980, 2023], ["1.2", "1.10rc1"]),
    ],
)
def test_version_order_before_the_commits(sizeguard, tmp_path, years, estimated):
    store = ("--store", tmp_path / "store")
    sizeguard("history", "record", DEMO_WHEEL, *store, "--commit=abcdef1", "--date=2024-01-01")
    for version, year in zip(VERSIONS, years, strict=True):
        release(tmp_path / "old", version, year)
    for _ in range(2):
        assert sizeguard("history", "backfill", tmp_path / "old", *store).code == 0
    opened = open_store(str(store[1]))
    records, _ = opened.records()
    assert [record.commit for record in records] == [*VERSIONS, "abcdef1"]
    assert [record.commit for record in records if record.date_estimated] == estimated


def test_platforms_share_a_version_and_bad_wheels_are_named(sizeguard, tmp_path):
    release(tmp_path / "old", "1.0", 2020)
    release(tmp_path / "old", "1.0", 2021, "win_amd64")
    (tmp_path / "old" / "demo-2.0-py3-none-any.whl").write_text("<html>")
    (tmp_path / "old" / "renamed.whl").write_bytes(DEMO_WHEEL.read_bytes())
    result = sizeguard("history", "backfill", "old", "--store", "store", cwd=tmp_path)
    assert result.code == 2
    assert "renamed.whl" in result.err
    assert "demo-2.0" in result.err
    store = open_store(str(tmp_path / "store"))
    assert [(r.commit, r.date.year) for r in store.records()[0]] == [("1.0", 2020)] * 2
