"""The sentence that opens a diff, and the table of contents under it."""

import csv
import io
import random
import tarfile
import zipfile

import pytest
from support.builds import build, library, mangled
from support.in_process import run
from support.markup import Rendered
from support.paths import FIXTURE_BIN

from sizeguard import diff, measure
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.diff.artifacts import diff_view

DEP, SAMPLE, STRIPPED = (
    FIXTURE_BIN / name for name in ("libdep.so", "libsample.so", "libsample-stripped.so")
)


def noise(size):
    return random.Random(size).randbytes(size)


def wheel(folder, version, files, name="pkg"):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{name}-{version}.dist-info/WHEEL", "Tag: py3-none-any\n")
        for member, content in files.items():
            archive.writestr(member.replace("INFO", f"{name}-{version}.dist-info"), content)
    return path


def wheels(folder, old, new):
    return wheel(folder, "1.0", old), wheel(folder, "2.0", new)


def contents(*paths):
    return {row.name: row for row in diff(*map(measure, paths)).artifacts[0].contents}


def sentence(*arguments):
    return run("diff", *arguments).out.splitlines()[0]


def random_files(chance):
    folders = ["", "pkg/", "pkg/a/", "pkg/a/b/", "pkg/c/", "INFO/", "INFO/licenses/"]
    names = (f"{folder}{n}.{end}" for folder in folders for n in "xy" for end in ("py", "pb"))
    return {
        name: noise(chance.choice([0, 40, 900])) * chance.choice([1, 9])
        for name in names
        if chance.random() < 0.6
    } | {"pkg/libx.so": chance.choice([DEP, SAMPLE]).read_bytes()}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("seed", range(12))
def test_the_rows_add_up_to_the_download_and_to_the_installed_size(tmp_path, seed):
    chance = random.Random(seed)
    paths = wheels(tmp_path, random_files(chance), random_files(chance))
    download = paths[1].stat().st_size - paths[0].stat().st_size
    old, new = (sum(i.file_size for i in zipfile.ZipFile(path).infolist()) for path in paths)
    sheet = list(csv.DictReader(io.StringIO(run("diff", *paths, "--format", "csv", "-j1").out)))
    page = Rendered(run("diff", *paths, "--format", "markdown", "--top", "3", "-j1").out)
    table = [row for row in page.rows[1:] if len(row) == 6 and not row[0].startswith("↳")]
    table = table[: next((n for n, row in enumerate(table) if row[1] == "Old"), None)]
    for kind, column, total in (("download", 1, download), ("installed", 3, new - old)):
        assert sum(int(row["delta"]) for row in sheet if row["kind"] == kind) == total
        assert sum(int(row[column].replace(",", "") or 0) for row in table) == total
    for row in contents(*paths).values():
        assert not row.types or sum(t.download.delta for t in row.types) == row.download.delta


def test_a_folder_counts_its_unchanged_files_too(tmp_path):
    kept = {"pkg/kept.bin": noise(9000)}
    added = {"pkg/a.py": noise(400), "pkg/b.pb": noise(600)}
    paths = wheels(tmp_path, kept, kept | added)
    row = contents(*paths)["pkg/"]
    assert (row.installed.old, row.installed.new, row.files.old) == (9000, 10_000, 1)
    out = run("diff", *paths).out
    assert "+1,000 +11.1% +2 files ↳ .pb" in " ".join(out.split())
    assert "[zip overhead]" in out


def test_rows_are_ranked_by_download(tmp_path):
    paths = wheels(tmp_path, {}, {"zeros/a": bytes(90_000), "noise/a": noise(2000)})
    assert next(iter(contents(*paths))) == "noise/a"
    assert sentence(*paths).endswith(", mostly the new noise/a.")


def test_licences_that_move_in_the_metadata_are_no_gain_and_no_loss(tmp_path):
    texts = {name: noise(size) for name, size in (("MIT", 5000), ("APACHE", 9000))}
    old, new = ({f"INFO/{f}/{n}": t for n, t in texts.items()} for f in ("legal", "licenses"))
    rows = contents(*wheels(tmp_path, old, new | {"INFO/extra": b"x"}))
    assert set(rows) == {"pkg-2.0.dist-info/", "[zip overhead]"}
    assert rows["pkg-2.0.dist-info/"].installed.delta == 1


def test_a_tar_is_explained_in_installed_bytes(tmp_path):
    for size in (1000, 3000):
        (tmp_path / "data").write_bytes(noise(size))
        with tarfile.open(tmp_path / f"{size}.tar.gz", "w:gz") as archive:
            archive.add(tmp_path / "data", "pkg/data")
    lines = run("diff", tmp_path / "1000.tar.gz", tmp_path / "3000.tar.gz").out.splitlines()
    assert lines[0].endswith("; installed, it grew by 1.95 KiB (+200.0%), mostly pkg/data.")
    assert ["Change", "in", "Installed"] in map(str.split, lines)


def test_a_lone_binary_is_the_subject():
    assert sentence(DEP, SAMPLE) == "libsample.so grew by 6.77 KiB (+322.3%), mostly the new m."
    assert sentence(SAMPLE, DEP).endswith("shrank by 6.77 KiB (-76.3%), mostly the removed m.")
    assert sentence(SAMPLE, STRIPPED).endswith("the symbol table (the old build was not stripped).")
    assert sentence(SAMPLE, SAMPLE) == "No change in size, exports or dependencies."


def test_the_slices_of_a_fat_file_are_added_up():
    old, new = (
        build(library({"f": size}, arch="aarch64"), library({"f": size + 50}, arch="x86_64"))
        for size in (100, 300)
    )
    (file,) = diff(old, new).artifacts[0].summary.details
    assert [(row.name, row.old, row.delta) for row in file.details] == [("f", 250, 400)]


def test_a_dominant_row_without_an_owner_opens_into_sections():
    assert "↳ .symtab 1,008 B 0 B -1,008" in " ".join(run("diff", SAMPLE, STRIPPED).out.split())


def test_several_artifacts_have_one_sentence(tmp_path):
    for folder, version, size in (("old", "1.0", 100), ("new", "2.0", 5000)):
        wheel(tmp_path / folder, version, {"pkg/data": noise(size)})
        wheel(tmp_path / folder, "1.0", {}, name="other")
    said = sentence(tmp_path / "old", tmp_path / "new")
    assert said.startswith("1 of 2 artifacts changed, and the total download grew by 4.79 KiB")
    assert said.endswith("pkg-2.0-py3-none-any.whl (+4.79 KiB), mostly pkg/data.")


@pytest.mark.parametrize(
    ("sizes", "why"),
    [
        ((1900, 1100, 1000), ", mostly `a` (+900 B) in `libx.so`."),
        ((1400, 1300, 1300), ", led by `a` (+400 B)."),
        ((1900, 200, 1000), ", led by `a` (+900 B), despite `b` (-800 B)."),
    ],
)
def test_mostly_is_only_said_of_most(sizes, why):
    old, new = (
        build(library({mangled(f"{n}::f"): size for n, size in zip("abc", side, strict=True)}))
        for side in ((1000, 1000, 1000), sizes)
    )
    assert render_markdown(diff_view(diff(old, new), 10)).splitlines()[0].endswith(why)


def test_further_binaries_and_exports_are_detail(tmp_path):
    paths = wheels(
        tmp_path, *({f"pkg/lib{n}.so": path.read_bytes() for n in "ab"} for path in (DEP, SAMPLE))
    )
    brief, full, folded = (
        run("diff", *paths, *options).out for options in ([], ["--all"], ["--format", "markdown"])
    )
    assert "--all adds 1 more changed binary and every changed export." in brief
    assert (brief.count("By class"), full.count("By class")) == (1, 2)
    assert full.count("Exports added: 25\n") == 2
    assert [part.count("By class") for part in folded.split("<details>")] == [1, 0, 1]
