"""A store in a directory is the same on both systems, and each reads what the other wrote."""

import gzip
import re

GROWTH = '[[budget]]\nname = "growth"\nartifact = "*.whl"\nmax_growth.file_size = "5%"\n'
STORE = r"sizes 史\wheels"
COMMIT = "c0" * 20


def contents(store):
    """Without the time of recording, and unpacked, since gzip names the system in its header."""
    found = {}
    for file in (file for file in store.rglob("*") if file.is_file()):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        found[file.relative_to(store)] = re.sub(rb'"recorded_at": ".*"', b"", content)
    return found


def fill(run, store):
    run("history", "backfill", "old", "--store", store, "-j", 1)
    build = ("--commit", COMMIT, "--date", "2030-01-02", "--branch", "feature/größe")
    labels = ("--label", 'cc=a:b|"c"<大>')  # none of these may reach a file's name
    run("history", "record", "new 新", "bin", "--store", store, *build, *labels, "-j", 2)


def test_backfill_and_record_write_the_same_files(windows):
    fill(windows, STORE)
    fill(windows.linux, "linux")
    written = contents(windows.folder / "sizes 史" / "wheels")
    assert sum(name.name.endswith(".record.json") for name in written) == 3
    assert written == contents(windows.folder / "linux")


def test_list_export_and_dashboard_read_it(windows):
    fill(windows.linux, STORE)
    assert len(windows.as_on_linux("history", "list", "--store", STORE)["records"]) == 3
    export = ("history", "export", "--store", STORE, "--format", "snapshot")
    assert windows(*export).json == windows.linux(*export).json
    dashboard = ("dashboard", "--store", STORE, "--title", "Größe 大", "-o")
    windows(*dashboard, r"site\windows.html")
    windows.linux(*dashboard, r"site\linux.html")
    ours, theirs = (file.read_bytes() for file in (windows.folder / "site").iterdir())
    assert "Größe 大".encode() in ours
    assert ours == theirs


def test_check_counts_growth_from_it(windows):
    (windows.folder / "budgets.toml").write_text(GROWTH)
    windows.linux(
        "history",
        "record",
        r"old\demo-1.1-py3-none-win_amd64.whl",
        "--store",
        STORE,
        "--commit",
        COMMIT,
    )
    check = ("check", "new 新", "--store", STORE, "--format", "json", "-j", 1)
    env = {"GITLAB_CI": "true", "CI_MERGE_REQUEST_DIFF_BASE_SHA": COMMIT}
    found = windows(*check, env=env, status=1).json
    assert found["artifacts"][0]["baseline_commit"] == COMMIT
    assert found == windows.linux(*check, env=env, status=1).json
