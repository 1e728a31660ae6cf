"""The stored graph, against what the linker's garbage collection keeps."""

import subprocess

import pytest
from msgspec.structs import replace
from support.programs import binary_of

from sizeguard import InputError, measure, to_json
from sizeguard.analysis.why.reachability import network_of

pytestmark = pytest.mark.slow
SOURCE = """
#define KEPT __attribute__((noinline)) static
#define API extern "C" __attribute__((visibility("default")))
extern "C" int outside(int);
struct Caught { int code; };
extern "C" {
static int counter;
KEPT int in_table(int n) { return outside(n + 1); }
KEPT int also_in_table(int n) { return outside(n + 2) + ++counter; }
KEPT int at_start() { return outside(3); }
}
int started = at_start();
API int dispatch(int n) {
  int (*table[])(int) = {in_table, also_in_table, in_table, in_table, also_in_table, in_table};
  return table[outside(n)](n);
}
API int guarded(int n) { try { return outside(n); } catch (Caught& e) { return e.code; } }
"""


@pytest.fixture(scope="module", params=["g++", "clang++"])
def library(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "libx.so"
    flags = ["-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-ffunction-sections"]
    command = [request.param, *flags, "-Wl,--gc-sections", "-xc++", "-", "-o", path]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return path


def reached(binary, *roots):
    names = binary.symbols.name
    mask = network_of(binary).reached_from([*map(names.index, roots), *binary.graph.roots])
    return " ".join(name for name, kept in zip(names, mask, strict=False) if kept)


def test_the_graph_is_kept_only_when_asked_for(library):
    assert network_of(binary_of(library)) is None


def test_each_root_reaches_what_it_uses_and_no_more(library):
    binary = binary_of(library, graph=True)
    uses = {"in_table": "dispatch", "counter": "dispatch", "_ZTS6Caught": "guarded"}
    assert "at_start" in reached(binary)
    for name, user in uses.items():
        assert [r for r in ("dispatch", "guarded") if name in reached(binary, r)] == [user]


def test_nodes_hold_the_bytes_of_the_items_once(library):
    network = network_of(binary_of(library, graph=True))
    graph, items = network.graph, network.items
    unused = sum(n for n, user in zip(graph.data_sizes, graph.data_users, strict=True) if user < 0)
    charged = (items.own + sum(items.overheads.values())).sum()
    assert network.sizes.sum() == charged + unused + sum(graph.slot_sizes)


@pytest.mark.parametrize(
    ("column", "value"),
    [("targets", 10**6), ("roots", 10**6), ("degrees", 10**30), ("data_users", -2)]
    + [(name, 10**30) for name in ("data_sizes", "slot_sizes", "link_sizes")],
)
def test_a_damaged_graph_is_refused(library, tmp_path, column, value):
    snapshot, saved = measure(library, graph=True), tmp_path / "saved.json"
    binaries = snapshot.artifacts[0].binaries
    saved.write_bytes(to_json(snapshot))
    graph = binaries[0].graph
    assert binary_of(saved).graph == graph
    damaged = replace(graph, **{column: [value, *getattr(graph, column)[1:]]})
    binaries[0] = replace(binaries[0], graph=damaged)
    saved.write_bytes(to_json(snapshot))
    with pytest.raises(InputError, match=r"saved\.json is damaged"):
        measure(saved)
