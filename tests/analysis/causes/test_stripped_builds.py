"""A stripped extension with one export changes in ordinary ways, and the check says how."""

import json
import re
import subprocess

import pytest
from support.paths import FIXTURES

pytestmark = pytest.mark.slow

LIBRARY = FIXTURES / "wireproto"
BUDGETS = '[[budget]]\nname = "ext"\nbinary = "*"\nmax_growth.file_size = 0\n'
MODULE = """
#include <string>
namespace ext {
std::string summary(const std::string &);
int score(int);
int feature(const char *);
}
extern "C" __attribute__((visibility("default"))) int PyInit_ext(const char *text) {
    return ext::score(ext::summary(text).size()) + ext::feature(text);
}
"""
SUMMARY = """
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
namespace ext {
struct Counter { virtual ~Counter() = default; virtual int count(const std::string &) = 0; };
struct Words : Counter {
    std::map<std::string, int> seen;
    int count(const std::string &text) override { return ++seen[text]; }
};
std::shared_ptr<Counter> counter = std::make_shared<Words>();
std::string summary(const std::string &text) {
    if (text.empty()) throw std::invalid_argument("there is no text to sum up");
    return text + " was seen " + std::to_string(counter->count(text)) + " times";
}
}
"""
SCORE = """
#include <algorithm>
#include <cstdio>
#include <vector>
namespace ext {
int score(int size) {
    std::vector<int> values;
    for (int n = 0; n < size; n++) values.push_back(n * n % 17);
    std::sort(values.begin(), values.end());
    return std::printf("the median score is %d\\n", values[size / 2]);
}
}
"""
MESSAGES = ", ".join(
    f'"Error {n}: the value of field {n * 7} is out of range"' for n in range(3000)
)
DOCUMENT = json.dumps({"schema": [{"field": n, "type": "integer"} for n in range(7200)]})
# What each change adds to the file, and the body of `ext::feature`.
FEATURES = {
    "plain": ("", "return text[0];"),
    "regex": ("#include <regex>", 'return std::regex_search(text, std::regex("a+(b|c)*"));'),
    "library": (
        "#include <wireproto/onnx.h>",
        "wireproto::ModelProto model; model.ParseFromString(text); return model.ByteSizeLong();",
    ),
    "table": (
        f"static const char *const kMessages[] = {{{MESSAGES}}};",
        "return *kMessages[*text];",
    ),
    "literal": (f'static const char *document = R"({DOCUMENT})";', "return document[*text];"),
    "template": (
        """#include <cstdio>
        namespace shapes {
        struct Shape {
            virtual ~Shape() = default;
            virtual int area(int) = 0;
            virtual void draw() = 0;
        };
        template <int N> struct Polygon : Shape {
            int area(int side) override { int a = N; while (side--) a = a * N + side; return a; }
            void draw() override { for (int n = 0; n < N; n++) std::printf("%d/%d", area(n), N); }
        };
        template <int N> Shape *make(int n) {
            if constexpr (N == 33) return nullptr;
            else return n == N ? new Polygon<N> : make<N + 1>(n);
        }
        }""",
        "return shapes::make<3>(*text)->area(text[1]);",
    ),
}


def compiled(folder, name, source):
    if not (folder / f"{name}.o").exists():
        (folder / f"{name}.cpp").write_text(source)
        flags = ["-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden", f"-I{LIBRARY}/include", "-c"]
        subprocess.run(["g++", *flags, f"{name}.cpp"], cwd=folder, check=True)
    return f"{name}.o"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    (folder / "budgets.toml").write_text(BUDGETS)
    (folder / "exports").write_text("{ global: PyInit_ext; local: *; };")

    def link(name, feature="plain", order=1, flags=("-s",)):
        head, body = FEATURES[feature]
        sources = {"module": MODULE, "summary": SUMMARY, "score": SCORE}
        sources[feature] = f"{head}\nnamespace ext {{ int feature(const char *text) {{ {body} }} }}"
        objects = [compiled(folder, *item) for item in sources.items()][::order]
        (folder / name).mkdir(exist_ok=True)
        command = ["g++", "-shared", "-Wl,--version-script=exports,--gc-sections", *objects, *flags]
        subprocess.run([*command, "-o", f"{name}/ext.so"], cwd=folder, check=True)
        return folder / name

    return link


def first_lines(sizeguard, old, new):
    """The verdict and the first cause."""
    result = sizeguard("check", new, "--base", old, cwd=new.parent)
    assert result.code == 1, result.err
    lines = result.out.splitlines()
    return f"{lines[0]}\n{next(line for line in lines if line.startswith('  '))}"


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        ("regex", ["std::regex ~+"]),
        ("table", ['table of strings "Error 0: the value of field 0', "new, 3,000 strings"]),
        ("literal", ['text "{"schema": [{"field": 0, "type": "integer"}', "(new)"]),
        ("template", ["shapes::Polygon<> ~+", "+30 instances"]),
    ],
)
def test_the_check_names_what_was_added(sizeguard, build, feature, words):
    lines = first_lines(sizeguard, build("old"), build(feature, feature))
    assert [word for word in words if word not in lines] == []


def test_the_check_names_a_static_library(sizeguard, build, tmp_path):
    flags = ["-std=c++17", "-O1", "-fPIC", f"-I{LIBRARY}/include", f"-I{LIBRARY}/src", "-c"]
    subprocess.run(["g++", *flags, *LIBRARY.glob("src/core/*.cpp")], cwd=tmp_path, check=True)
    subprocess.run(["ar", "rcs", "lib.a", *tmp_path.glob("*.o")], cwd=tmp_path, check=True)
    new = build("library", "library", flags=("-s", tmp_path / "lib.a"))
    assert re.search(r"  wireproto ~\+\S+ KiB \(\+", first_lines(sizeguard, build("old"), new))


def test_the_check_says_that_stripping_was_forgotten(sizeguard, build):
    old, new = build("old"), build("unstripped", flags=())
    cause = r"symbol table \+.*B \(this build is not stripped\)"
    assert re.search(cause, first_lines(sizeguard, old, new))
    assert named_changes(sizeguard, old, new) == []


def named_changes(sizeguard, old, new):
    (artifact,) = sizeguard("diff", old, new, "--format", "json").json["artifacts"]
    (binary,) = artifact["binaries"]
    return [row for row in binary["groups"] if row["named"]] + binary["components"]


@pytest.mark.parametrize("feature", ["plain", "template", "table", "regex"])
@pytest.mark.parametrize("order", [1, -1])
def test_linking_again_in_any_order_names_nothing(sizeguard, build, feature, order):
    old, new = build(feature, feature), build("again", feature, order)
    assert ((old / "ext.so").read_bytes() == (new / "ext.so").read_bytes()) == (order == 1)
    assert named_changes(sizeguard, old, new) == []


def test_an_export_that_became_hidden_is_not_growth(sizeguard, build, tmp_path):
    new = build("old")
    sources = [new.parent / f"{name}.cpp" for name in ("module", "summary", "score", "plain")]
    flags = ["-std=c++17", "-O2", "-fPIC", "-fno-semantic-interposition", "-shared", "-s"]
    subprocess.run(["g++", *flags, "-c", *sources], cwd=tmp_path, check=True)
    link = ["g++", *flags, *sorted(tmp_path.glob("*.o")), "-o"]
    subprocess.run([*link, tmp_path / "all.so"], check=True)
    hiding = f"-Wl,--version-script={new.parent / 'exports'}"
    subprocess.run([*link, tmp_path / "one.so", hiding], check=True)
    result = sizeguard("diff", "all.so", "one.so", "--format", "json", cwd=tmp_path).json
    (binary,) = result["artifacts"][0]["binaries"]
    assert len(binary["exports"]["removed"]) > 10
    assert [row for row in binary["groups"] if row["old_count"] and row["delta"] > 64] == []
    assert [row for row in binary["groups"] if row["new_count"] > row["old_count"]] == []


def test_the_names_of_one_build_are_lent_to_the_other(sizeguard, build):
    old, new = build("old"), build("named", "template", flags=())
    rows = {row["name"]: row for row in named_changes(sizeguard, old, new) if "delta" in row}
    assert rows["shapes"]["details"][0]["name"] == "shapes::Polygon<>"
    assert (rows["shapes"]["old"], rows["shapes"]["inferred"]) == (0, 0)
    assert all(
        abs(row["delta"]) < rows["shapes"]["delta"] / 5
        for row in rows.values()
        if row is not rows["shapes"]
    )
