import json

import pytest
from msgspec.structs import replace
from support.command import run
from support.snapshots import snapshot, wheel
from support.wheels import make_wheel

from sizeguard import measure
from sizeguard.budgets.checking.checking import check
from sizeguard.errors import BudgetError
from sizeguard.snapshot.model import Distribution, WheelInfo

LINUX, WINDOWS, PURE = "cp312-cp312-manylinux_2_28_x86_64", "cp312-cp312-win_amd64", "py3-none-any"
HEADER = "Metadata-Version: 2.1\nName: pkg\nVersion: 1.0\n"


def requiring(*lines, tag=LINUX, installed=None):
    """`installed` has what each distribution requires."""
    others = installed and [
        Distribution(name=name, version="1", files=[], requires=needs, is_requested=name == "pkg")
        for name, needs in installed.items()
    ]
    info = WheelInfo("pkg", "1.0", [tag], requires=list(lines))
    return replace(wheel(), wheel=info, distributions=others)


def on_disk(folder, metadata: bytes):
    return make_wheel(folder / f"pkg-1.0-{PURE}.whl", {"pkg-1.0.dist-info/METADATA": metadata})


@pytest.fixture
def judged(one_budget):
    def judged(rule, new, old=None):
        (finding,) = check(snapshot(new), one_budget(rule), base=old and snapshot(old)).findings
        return finding

    return judged


@pytest.mark.parametrize(
    ("marker", "tag", "counts"),
    [
        ("sys_platform == 'win32'", LINUX, False),
        ("sys_platform == 'win32'", WINDOWS, True),
        ("sys_platform == 'win32'", PURE, True),
        ("sys_platform == 'sunos5'", PURE, True),
        ("'linux' in sys_platform", WINDOWS, False),
        ("platform_system not in 'Windows Darwin'", LINUX, True),
        ("platform_machine == 'arm64'", "cp312-cp312-macosx_11_0_universal2", True),
        ("platform_machine == 'aarch64'", LINUX, False),
        ("platform_machine == 'AMD64'", "cp312-cp312-win32", True),
        ("python_version < '3.11'", LINUX, False),
        ("python_version < '3.11'", PURE, True),
        ("python_version < '3.9'", "cp39-abi3-win_amd64", False),
        ("python_version >= '3.15'", "cp39-abi3-win_amd64", True),
        ("python_full_version == '3.12.4'", LINUX, True),
        ("python_full_version < '3.12'", LINUX, False),
        ("implementation_name == 'pypy'", LINUX, False),
        ("implementation_name == 'pypy'", PURE, True),
        ("platform_release == 'odd' and os_name == 'posix'", LINUX, True),
        ("extra == 'test'", PURE, False),
        ("extra != 'slim'", PURE, True),
        ("extra == 'test' or os_name == 'nt'", PURE, True),
        ("(os_name == 'nt' or os_name == 'posix') and extra == 'test'", PURE, False),
    ],
)
def test_a_requirement_counts_if_a_plain_install_can_bring_it(judged, marker, tag, counts):
    finding = judged("requires.deny = ['protobuf']", requiring(f"protobuf>=4; {marker}", tag=tag))
    assert finding.status == ("fail" if counts else "pass")


def test_an_extra_that_the_wheel_asks_of_itself_counts(judged):
    new = requiring("pkg[All]", "pkg[io]; extra == 'all'", "a; extra == 'io'", "b; extra == 'x'")
    assert judged("requires.allow = []", new).offenders == ["a"]


def test_names_and_globs_are_compared_in_canonical_form(judged):
    new = requiring("Ruamel.YAML (>=1)", "nvidia_cublas[x]==1", "numpy @ file:///numpy.whl")
    patterns = "['ruamel_yaml', 'NVIDIA.*']"
    assert judged(f"requires.deny = {patterns}", new).offenders == ["nvidia-cublas", "ruamel-yaml"]
    assert judged(f"requires.allow = {patterns}", new).offenders == ["numpy"]


@pytest.mark.parametrize("pattern", ["protobuf>=4", "requests[socks]", "a b", "nvidia-"])
def test_a_pattern_that_no_name_can_match_is_refused(one_budget, pattern):
    with pytest.raises(BudgetError, match="not the name of a distribution"):
        one_budget(f"requires.deny = ['{pattern}']")


def test_indirect_requirements_are_named_with_their_chain(judged):
    new = requiring("a", installed={"pkg": ["a"], "a": ["b"], "b": ["a", "c"], "c": []})
    assert judged("requires.allow = ['a', 'b']", new).required_by == {"c": ["b", "a"]}
    old = requiring("a", installed={"pkg": ["a"], "a": []})
    assert judged("requires.allow_new = false", new, old).offenders == ["b", "c"]
    assert judged("max.distributions = 4", new).status == "pass"
    grown = judged("max_growth.distributions = 1", new, old)
    assert (grown.status, grown.actual) == ("fail", 2)
    assert [(c.name, c.required_by) for c in grown.causes] == [("b", ["a"]), ("c", ["b", "a"])]


def test_what_is_not_known_never_passes(judged):
    known, new_only = requiring("a"), "requires.allow_new = false"
    unknown = replace(known, wheel=replace(known.wheel, requires=None))
    whole = requiring("a", installed={"pkg": ["a"], "a": []})
    findings = {
        "requires_unknown": judged("requires.deny = ['x']", unknown),
        "baseline_requires_unknown": judged(new_only, known, unknown),
        "baseline_without_deps": judged(new_only, whole, known),
        "no_distributions": judged("max.distributions = 9", known),
        "not_installable": judged("requires.deny = ['x']", replace(known, wheel=None)),
    }
    assert [(f.reason, f.status) for f in findings.values()] == [(r, "error") for r in findings]
    assert judged("requires.deny = ['x']", requiring("a >= = 1")).status == "error"


@pytest.mark.parametrize(
    ("metadata", "requires"),
    [
        (HEADER.encode(), []),
        (f"{HEADER}requires-dist: a;\n  os_name=='nt'\n".encode(), ["a;  os_name=='nt'"]),
        (f"{HEADER}Requires-Dist: a\n\nRequires-Dist: b".replace("\n", "\r\n").encode(), ["a"]),
        (f"{HEADER}License: x\n \n Requires-Dist: b\nRequires-Dist: a".encode(), ["a"]),
        (HEADER.encode("utf-16"), None),
        (b"", None),
    ],
)
def test_requirements_come_from_the_header(tmp_path, metadata, requires):
    (artifact,) = measure(on_disk(tmp_path, metadata), symbols=False).artifacts
    assert artifact.wheel.requires == requires


def test_the_next_step_accepts_a_new_requirement_and_not_a_denied_one(tmp_path):
    on_disk(tmp_path / "old", HEADER.encode())
    on_disk(tmp_path / "new", f"{HEADER}Requires-Dist: Sci_Py\n".encode())
    budgets = tmp_path / "budgets.toml"
    budgets.write_text('[[budget]]\nname = "b"\nrequires.allow_new = false\n')
    given = "new", "--base", "old"
    failed = run("check", *given, cwd=tmp_path)
    assert failed.code == 1
    assert "sizeguard budget accept new --base old --reason WHY" in failed.out
    assert run("budget", "accept", *given, "--reason", "solvers", cwd=tmp_path).code == 0
    passed = json.loads(run("check", *given, "--format", "json", cwd=tmp_path).out)
    assert (passed["status"], passed["findings"][0]["accepted"][0]["names"]) == ("pass", ["sci-py"])
    budgets.write_text('[[budget]]\nname = "b"\nrequires.deny = ["sci*"]\n')
    denied = run("check", *given, cwd=tmp_path).out
    assert "Do without sci-py, or change requires.deny at budgets.toml:3." in denied
    assert "budget accept" not in denied
