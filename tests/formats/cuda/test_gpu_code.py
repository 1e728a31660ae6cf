"""GPU code in reports, diffs and budgets, on the committed libraries."""

import json
import struct
import subprocess
import zipfile

import pytest
from support.command import after, measure_binary, run
from support.paths import FIXTURE_BIN, FIXTURES
from support.schemas import validate
from support.wheels import make_wheel

import sizeguard
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.formats.cuda.fatbin import MAGIC
from sizeguard.output.views.treemap.artifacts import diff_tree
from sizeguard.snapshot.metrics import parse_metric

OLD, NEW, DLL = (FIXTURES / "gpu" / name for name in ("libgpu-old.so", "libgpu.so", "gpu.dll"))
ARCHS = ["sm_80", "sm_90a", "sm_100f", "compute_90a"]
RULES = [
    'max.gpu_size = "1 GiB"',
    'max_growth.gpu_size = "1 GiB"',
    'gpu_archs.allow = ["*"]',
    'gpu_archs.deny = ["sm_5*"]',
    "gpu_archs.allow_new = false",
]


def binary_of(path, **options):
    return sizeguard.measure(path, **options).artifacts[0].binaries[0]


def budgets(folder, *rules):
    path = folder / "budgets.toml"
    path.write_text("\n".join(['[[budget]]\nname = "gpu"\nbinary = "*"', *rules]))
    return path


def checked(folder, path, *rules, base=None):
    loaded = sizeguard.load_budgets(budgets(folder, *rules))
    return sizeguard.check(sizeguard.measure(path), loaded, base=base and sizeguard.measure(base))


def spoiled(folder, offset, content, source=NEW):
    """`offset` counts from the first fat binary, whose first entry is at 16."""
    data = bytearray(source.read_bytes())
    start = data.index(MAGIC) + offset
    data[start : start + len(content)] = content
    (path := folder / source.name).write_bytes(data)
    return path


def first_fat_binary():
    data = NEW.read_bytes()
    start = data.index(MAGIC)
    return data[start : start + 16 + struct.unpack_from("<Q", data, start + 8)[0]]


@pytest.mark.parametrize("path", [NEW, DLL], ids=lambda path: path.name)
def test_each_architecture_is_a_row_and_stays_in_its_class(path):
    report = run("report", path, "--format", "json").json
    validate(report, "report")
    (binary,) = report["artifacts"][0]["binaries"]
    sizes = {code["arch"]: code["size"] for code in binary["gpu"]}
    rows = {row["name"]: row["size"] for row in binary["groups"]}
    assert list(sizes) == ARCHS
    assert sum(sizes.values()) == binary["metrics"]["gpu_size"] < binary["classes"]["rodata"]
    assert rows["GPU sm_90a"] == sizes["sm_90a"]
    assert rows["GPU compute_90a (PTX)"] == sizes["compute_90a"]
    assert sum(rows.values()) == path.stat().st_size
    # The function that returns the address of the GPU code is not charged for it.
    assert max(size for name, size in rows.items() if "device" in name) < 200
    assert rows["[unnamed rodata]"] < 300
    assert binary["blobs"] == []


@pytest.mark.parametrize("by", ["template", "symbol", "bucket", "class", "section"])
def test_rows_add_up_in_every_grouping(by):
    assert sum(row.size for row in binary_of(NEW, by=by).groups) == NEW.stat().st_size


def test_kernels_are_named_under_either_compression_and_none():
    two = ["_ZN4demo5scaleILi2EEEvPf", "fill"]
    for path, arch, expected in [
        (OLD, "sm_80", two),
        (OLD, "compute_80", two),
        (NEW, "sm_100f", two),
        (NEW, "compute_90a", ["_ZN4demo5scaleILi24EEEvPf", *two]),
    ]:
        kernels = binary_of(path).gpu_kernels
        assert [n for n, s in zip(kernels.name, kernels.sizes[arch], strict=True) if s] == expected
    assert "demo::scale<>" in run("report", NEW).out


def test_a_library_without_gpu_code_has_none():
    binary = binary_of(FIXTURE_BIN / "libsample.so", symbols=False)
    assert (binary.gpu, binary.metrics.gpu_size) == ([], 0)


def test_a_diff_says_which_architectures_came_and_went():
    out = run("diff", OLD, NEW).out
    assert "New GPU architectures: sm_90a, sm_100f, compute_90a\n" in out
    assert "Gone GPU architectures: compute_80\n" in out
    old, new = sizeguard.measure(OLD), sizeguard.measure(NEW)
    (binary,) = sizeguard.diff(old, new).artifacts[0].binaries
    assert sum(row.delta for row in binary.groups) == NEW.stat().st_size - OLD.stat().st_size
    assert [(k.name, k.old_count, k.new_count) for k in binary.gpu_kernels] == [
        ("demo::scale<>", 1, 2)
    ]
    tiles = {tile.name: tile.grown - tile.shrunk for tile in diff_tree(old, new).children}
    assert tiles == {row.name: row.delta for row in binary.groups}


@pytest.mark.parametrize("metric", ["gpu_size", "file_size", "classes.rodata", "allocated_size"])
def test_a_broken_limit_names_the_architectures(tmp_path, metric):
    (finding,) = checked(tmp_path, NEW, f"max_growth.{metric} = 100", base=OLD).findings
    assert [(cause.name, cause.old) for cause in finding.causes[:2]] == [
        ("GPU sm_100f", 0),
        ("GPU sm_90a", 0),
    ]


def test_the_cause_of_an_architecture_that_stayed_names_a_kernel():
    old, new = binary_of(OLD), binary_of(NEW)
    tree = CauseTree(None, None)
    (_, shrunk) = tree.leading(tree.of_binary((old, new), parse_metric("gpu_size")), -1)
    assert (shrunk.name, shrunk.note) == ("GPU sm_80", "most in demo::scale<>")


@pytest.mark.parametrize(
    ("rule", "offenders"),
    [
        ('allow = ["sm_*"]', ["compute_90a"]),
        ('allow = ["sm_80", "*_90a", "sm_100f"]', []),
        ("allow = []", ARCHS),
        ('deny = ["sm_90*", "sm_70"]', ["sm_90a"]),
        ("allow_new = false", ARCHS[1:]),
    ],
)
def test_lists_of_architectures(tmp_path, rule, offenders):
    (finding,) = checked(tmp_path, NEW, f"gpu_archs.{rule}", base=OLD).findings
    assert (finding.status, finding.offenders) == (
        "fail" if offenders else "pass",
        sorted(offenders),
    )


@pytest.mark.parametrize("name", ["sm90", "9.0", "90", "SM_90", "8.*", "sm_9"])
def test_a_name_that_no_architecture_has_is_refused(tmp_path, name):
    with pytest.raises(sizeguard.BudgetError, match="is not a GPU architecture"):
        sizeguard.load_budgets(budgets(tmp_path, f'gpu_archs.deny = ["{name}"]'))


def test_a_list_sees_into_nested_archives(tmp_path):
    with zipfile.ZipFile(tmp_path / "inner.zip", "w") as inner:
        inner.write(NEW, NEW.name)
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as outer:
        outer.write(tmp_path / "inner.zip", "inner.zip")
        outer.write(OLD, OLD.name)
    assert checked(tmp_path, tmp_path / "outer.zip", 'gpu_archs.deny = "sm_90a"').status == "fail"


def test_the_rules_are_checked_without_numpy(tmp_path):
    program = after("import sys; sys.modules['numpy'] = None")
    passed = run("check", NEW, "--budgets", budgets(tmp_path, *RULES[::2][:2]), program=program)
    assert passed.code == 0, passed.err
    denied = budgets(tmp_path, 'gpu_archs.deny = ["compute_*"]', "max.gpu_size = 100")
    failed = run("check", NEW, "--budgets", denied, program=program)
    assert (failed.code, "compute_90a" in failed.out) == (1, True), failed.err
    assert "GPU sm_100f" in failed.out


def test_init_accept_and_history_know_gpu_code(tmp_path):
    library = tmp_path / NEW.name
    library.write_bytes(OLD.read_bytes())
    assert run("budget", "init", library, cwd=tmp_path).code == 0
    text = (tmp_path / "budgets.toml").read_text()
    assert 'gpu_archs.allow = ["sm_80", "compute_80"]' in text
    assert "max.gpu_size" in text
    store = ("--store", tmp_path / "store")
    assert run("history", "record", library, *store, "--commit", "a" * 40, cwd=tmp_path).code == 0
    assert "gpu_size" in run("history", "list", *store, "--metric", "gpu_size").out
    library.write_bytes(NEW.read_bytes())
    budgets(tmp_path, "max.gpu_size = 100")
    assert run("budget", "accept", library, "--reason", "Hopper", cwd=tmp_path).code == 0
    assert run("check", library, cwd=tmp_path).code == 0


@pytest.fixture
def earlier_snapshot(tmp_path):
    """As saved before GPU code was read, when its bytes went to a function that refers to it."""
    report = run("report", NEW, "--format", "json").json
    (binary,) = report["artifacts"][0]["binaries"]
    symbols = binary["symbols"]
    symbols["rodata"][symbols["name"].index("device_code")] = binary["metrics"].pop("gpu_size")
    for key in [key for key in binary if key.startswith("gpu")]:
        del binary[key]
    (path := tmp_path / "earlier.json").write_text(json.dumps(report))
    return path


def test_an_earlier_snapshot_is_not_measured(tmp_path, earlier_snapshot):
    assert binary_of(earlier_snapshot).metrics.gpu_size is None
    findings = checked(tmp_path, earlier_snapshot, *RULES, base=NEW).findings
    assert [(f.status, f.reason) for f in findings] == [("error", "gpu_not_measured")] * len(RULES)
    findings = checked(tmp_path, NEW, RULES[1], RULES[4], base=earlier_snapshot).findings
    assert [(f.status, f.reason) for f in findings] == [("skipped", "no_baseline_figure")] * 2
    assert "No change" in run("diff", earlier_snapshot, NEW).out


@pytest.mark.parametrize(
    ("offset", "content", "cause"),
    [
        (0, b"junk", "no fat binary of a known version starts at byte"),
        (8, struct.pack("<Q", 2**40), "is cut short: the fat binary at byte"),
        (20, struct.pack("<I", 0), "has an impossible header"),
        (24, struct.pack("<Q", 2**63), "runs past the end of its fat binary"),
    ],
)
def test_damaged_gpu_code_leaves_the_rest_intact(tmp_path, offset, content, cause):
    path = spoiled(tmp_path, offset, content)
    binary, sound = binary_of(path), binary_of(NEW)
    assert cause in binary.gpu_fault
    assert (binary.gpu, binary.metrics.gpu_size, binary.blobs) == (None, None, [])
    assert (binary.classes, binary.symbols) == (sound.classes, sound.symbols)
    assert sum(row.size for row in binary.groups) == path.stat().st_size
    result = checked(tmp_path, path, "max.exports = 5", *RULES)
    assert [finding.status for finding in result.findings] == ["error"] * len(RULES) + ["pass"]


def test_a_check_on_damaged_gpu_code_is_exit_2_with_name_and_cause(tmp_path):
    path = spoiled(tmp_path, 8, struct.pack("<Q", 2**40))
    result = run("check", path, "--budgets", budgets(tmp_path, RULES[0]))
    assert result.code == 2
    assert "in libgpu.so, the GPU code in .nv_fatbin is cut short" in result.err


@pytest.mark.parametrize("source", [OLD, NEW], ids=["lz4", "zstd"])
@pytest.mark.parametrize(
    ("offset", "content", "cause"),
    [(80, b"\xff" * 64, "cannot be decompressed"), (72, struct.pack("<Q", 2**40), "would unpack")],
    ids=["bad bytes", "bomb"],
)
def test_an_entry_that_does_not_unpack_costs_only_the_kernels(
    tmp_path, source, offset, content, cause
):
    binary = binary_of(spoiled(tmp_path, offset, content, source))
    assert (binary.gpu, binary.gpu_kernels) == (binary_of(source).gpu, None)
    assert cause in binary.notes[0]


def test_too_many_entries_are_not_read(monkeypatch):
    monkeypatch.setenv("SIZEGUARD_MAX_GPU_ENTRIES", "2")
    assert "raise the limit: SIZEGUARD_MAX_GPU_ENTRIES" in binary_of(NEW).gpu_fault


def test_a_lone_fat_binary_is_measured_and_a_cut_one_says_so(tmp_path):
    (path := tmp_path / "k.fatbin").write_bytes(first_fat_binary())
    assert binary_of(path).metrics.gpu_size == len(first_fat_binary()) - 16
    path.write_bytes(first_fat_binary()[:900])
    assert "is cut short" in binary_of(path).gpu_fault
    assert checked(tmp_path, path, RULES[0]).status == "error"


@pytest.mark.parametrize("rule", RULES)
def test_no_rule_passes_on_an_entry_of_an_unknown_kind(tmp_path, rule):
    path = spoiled(tmp_path, 16, b"\x40")
    assert "unknown kind 0x40" in binary_of(path).gpu_fault
    assert checked(tmp_path, path, rule, base=NEW).status == "error"


def test_code_for_other_gpus_is_not_taken_for_none(tmp_path):
    content = NEW.read_bytes().replace(b".nv_fatbin\0", b".hip_fatbi\0")
    (path := tmp_path / "libhip.so").write_bytes(content)
    assert checked(tmp_path, path, RULES[0]).status == "error"
    assert checked(tmp_path, path, 'max.file_size = "1 GiB"').status == "pass"


def test_a_snapshot_whose_gpu_figures_disagree_is_refused(tmp_path):
    report = run("report", NEW, "--format", "json").json
    report["artifacts"][0]["binaries"][0]["gpu"].pop()
    (path := tmp_path / "edited.json").write_text(json.dumps(report))
    with pytest.raises(sizeguard.InputError, match="GPU architectures do not add up"):
        sizeguard.measure(path)


@pytest.mark.slow
def test_a_fat_binary_in_an_array_is_found_and_stays_in_its_bucket(tmp_path):
    fat, lookalike = first_fat_binary(), first_fat_binary()[:16] + b"not an entry" * 400
    arrays = {"image": fat + bytes(5000), "lookalike": lookalike}
    source = "".join(f"const char {k}[] = {{{str(list(v))[1:-1]}}};" for k, v in arrays.items())
    command = ["gcc", "-w", "-shared", "-xc", "-", "-o", tmp_path / "lib.so"]
    subprocess.run(command, input=source, text=True, check=True)
    binary = measure_binary(tmp_path / "lib.so", "--by", "symbol")
    assert binary["metrics"]["gpu_size"] == len(fat) - 16
    assert binary["buckets"]["other"]["bytes"] >= sum(map(len, arrays.values()))
    assert {row["name"]: row["own"] for row in binary["groups"]}["image"] == 5016
    assert sum(row["size"] for row in binary["groups"]) == binary["metrics"]["file_size"]


@pytest.mark.parametrize("rule", ["max_growth.gpu_size = 0", "gpu_archs.allow_new = false"])
def test_growth_is_seen_in_nested_archives(tmp_path, rule):
    def wheel(version, library):
        jar = make_wheel(tmp_path / "k.jar", {"libgpu.so": library.read_bytes()}).read_bytes()
        return make_wheel(tmp_path / f"p-{version}.zip", {f"k-{version}.jar": jar})

    old, new = wheel("1.0", OLD), wheel("1.1", NEW)
    assert [checked(tmp_path, path, rule, base=old).status for path in (old, new)] == [
        "pass",
        "fail",
    ]
