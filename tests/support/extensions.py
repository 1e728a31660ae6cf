"""Two small Python extensions, in C++ and Rust, built as wheels with symbols and then shrunk.

Each exports only its entry point. `extra` is the source of the function that a change edits.
"""

import subprocess
import sysconfig
from pathlib import Path

from sizeguard import shrink
from support.wheels import make_wheel

CPP = r"""
#include <Python.h>
#include <algorithm>
#include <cassert>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <vector>

long extra(const char *text, long n);

namespace shapes {
struct Point { double x, y; };
struct Shape {
    std::vector<Point> points;
    virtual ~Shape() = default;
    virtual double measure() const = 0;
    virtual void move(double by) { for (auto &p : points) { p.x += by; p.y -= by; } }
};
#define SHAPE(Name, term) struct Name : Shape { \
    double measure() const override { \
        assert(!points.empty()); \
        double sum = 0; \
        for (size_t i = 1; i < points.size(); ++i) { \
            const Point &a = points[i - 1], &b = points[i]; \
            assert(a.x == a.x && b.y == b.y); \
            sum += term; \
        } \
        if (sum < 0) throw std::domain_error(#Name " has a negative measure"); \
        return sum; \
    } \
    void move(double by) override { \
        assert(by < 1e300); \
        for (auto &p : points) { const Point a = p, b{by, by}; p.x += term; p.y *= by; } \
    } };
SHAPE(Polygon, a.x * b.y - b.x * a.y)
SHAPE(Path, (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y))
SHAPE(Strip, a.x * 3 + b.y)
SHAPE(Fan, a.y * b.y - a.x)
SHAPE(Grid, a.x * a.y / (b.x + 2))
SHAPE(Ring, (a.x + b.x) * (a.y - 7))

std::unique_ptr<Shape> named(const std::string &name) {
    if (name == "polygon") return std::make_unique<Polygon>();
    if (name == "path") return std::make_unique<Path>();
    if (name == "strip") return std::make_unique<Strip>();
    if (name == "fan") return std::make_unique<Fan>();
    if (name == "grid") return std::make_unique<Grid>();
    if (name == "ring") return std::make_unique<Ring>();
    throw std::invalid_argument("there is no shape named " + name);
}

std::unique_ptr<Shape> parse(const char *text) {
    assert(text);
    std::istringstream in(text);
    std::string name;
    in >> name;
    auto shape = named(name);
    for (Point p; in >> p.x >> p.y;) shape->points.push_back(p);
    std::sort(shape->points.begin(), shape->points.end(), [](auto a, auto b) { return a.x < b.x; });
    return shape;
}

std::string histogram(const char *text) {
    std::map<std::string, std::vector<int>> places;
    std::istringstream in(text);
    int place = 0;
    for (std::string word; in >> word;) places[word].push_back(place++);
    std::ostringstream out;
    for (auto &[word, found] : places) {
        assert(!found.empty());
        for (auto &n : found) n = n * 3 + place;
        out << word << " was seen at " << found.back() << "\n";
    }
    return out.str();
}
}

#define METHOD(name, result) static PyObject *name(PyObject *, PyObject *arguments) { \
    const char *text; long n = 0; \
    if (!PyArg_ParseTuple(arguments, "s|l:" #name, &text, &n)) return nullptr; \
    try { return result; } \
    catch (const std::exception &e) { PyErr_SetString(PyExc_ValueError, e.what()); } \
    return nullptr; }
METHOD(measure, PyFloat_FromDouble(shapes::parse(text)->measure()))
METHOD(count_words, PyUnicode_FromString(shapes::histogram(text).c_str()))
METHOD(look_up, PyLong_FromLong(extra(text, n)))
static PyMethodDef methods[] = {
    {"measure", measure, METH_VARARGS, "Measure a shape."},
    {"count_words", count_words, METH_VARARGS, "Say where each word is."},
    {"look_up", look_up, METH_VARARGS, "Look something up."},
    {},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_ext() { return PyModule_Create(&module); }
"""
CPP_EXTRA = "long extra(const char *text, long n) { return text[0] + n; }"

RUST = r"""
use std::collections::{BTreeMap, HashMap};
mod extra;

#[derive(Debug, Clone, PartialEq, PartialOrd)]
enum Value { Number(f64), Count(u64), Word(String), List(Vec<Value>) }

fn parse(words: &mut std::str::SplitWhitespace) -> Option<Value> {
    Some(match words.next()? {
        "[" => Value::List(std::iter::from_fn(|| parse(words)).collect()),
        "]" => return None,
        word => word.parse().map(Value::Count).or(word.parse().map(Value::Number))
            .unwrap_or_else(|_| Value::Word(word.to_uppercase())),
    })
}

fn weigh(value: &Value, seen: &mut HashMap<String, u64>) -> u64 {
    match value {
        Value::Number(n) => *n as u64 * 3,
        Value::Count(n) => n + 1,
        Value::Word(word) => { let n = seen.entry(word.clone()).or_default(); *n += 1; *n }
        Value::List(items) => items.iter().map(|item| weigh(item, seen) * 7 - 1).sum(),
    }
}

#[no_mangle]
pub unsafe extern "C" fn PyInit_ext(text: *const u8, length: usize) -> u64 {
    let text = String::from_utf8_lossy(std::slice::from_raw_parts(text, length));
    let (mut words, mut seen) = (text.split_whitespace(), HashMap::new());
    let mut values: Vec<Value> = std::iter::from_fn(|| parse(&mut words)).collect();
    values.sort_by(|a, b| a.partial_cmp(b).expect("values can be ordered"));
    let weights: BTreeMap<_, _> = values.iter().map(|v| (weigh(v, &mut seen), v)).collect();
    format!("{weights:?}").len() as u64 + extra::extra(text.as_bytes())
}
"""
RUST_EXTRA = "pub fn extra(text: &[u8]) -> u64 { text.len() as u64 }"


def cpp_wheel(
    folder: Path, extra=CPP_EXTRA, flags=(), libraries=(), compiler="g++", files=None
) -> Path:
    """The main source is compiled once for each compiler and flags, beside `folder`."""
    folder.mkdir()
    options = [compiler, "-std=c++17", "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", *flags]
    main = folder.parent / f"{compiler}{''.join(flags)}.o"
    if not main.exists():
        (folder / "ext.cpp").write_text(CPP)
        _run(folder, *options, f"-I{sysconfig.get_path('include')}", "-c", "ext.cpp", "-o", main)
    (folder / "extra.cpp").write_text(extra)
    (folder / "exports").write_text("{ global: PyInit_ext; local: *; };")
    link = ["-shared", "-Wl,--version-script=exports", *libraries]
    _run(folder, *options, main, "extra.cpp", *link, "-o", "ext.so")
    return _packed(folder, files or {})


def rust_wheel(folder: Path, extra=RUST_EXTRA, flags=(), crates=None, files=None) -> Path:
    """`crates` has the source of each dependency, by its name and version."""
    folder.mkdir()
    for name, content in {"lib.rs": RUST, "extra.rs": extra, **(files or {})}.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    options = ["rustc", "--edition=2021", "-Copt-level=3", *flags]
    for release, source in (crates or {}).items():
        name, path = release.partition("-")[0], folder / "registry" / release / "src" / "lib.rs"
        path.parent.mkdir(parents=True)
        path.write_text(source)
        _run(folder, *options, "--crate-type=rlib", f"--crate-name={name}", path)
        options += ["--extern", f"{name}=lib{name}.rlib"]
    _run(folder, *options, "--crate-type=cdylib", "lib.rs", "-o", "ext.so")
    return _packed(folder, {})


def _run(folder: Path, *command) -> None:
    subprocess.run(command, cwd=folder, check=True)


def _packed(folder: Path, files: dict[str, bytes]) -> Path:
    members = {"shapes/ext.so": (folder / "ext.so").read_bytes(), **files}
    name = "shapes-1.0-cp312-cp312-linux_x86_64.whl"
    record = "shapes-1.0.dist-info/RECORD"
    members[record] = "".join(f"{member},,\n" for member in (*members, record)).encode()
    shrink(make_wheel(folder / "build" / name, members), output=folder / "dist")
    return folder / "dist" / name


def unshrunk(wheel: Path) -> Path:
    return wheel.parent.with_name("build") / wheel.name
