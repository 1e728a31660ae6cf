import json

import pytest

from sizeguard import InputError, Measurement, load_measurements

PARSE = {"name": "parse_ms", "unit": "ms", "value": 1.5}


def saved(tmp_path, document, encoding="utf-8"):
    path = tmp_path / "figures.json"
    text = (
        document
        if isinstance(document, str)
        else json.dumps(document, ensure_ascii=False, indent=1)
    )
    path.write_text(text, encoding, newline="\r\n")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = saved(tmp_path, [PARSE, {"Name": "durée", "Unit": "µs", "Value": "2"}], encoding)
    assert load_measurements(path) == {
        "parse_ms": Measurement(1.5, "ms"),
        "durée": Measurement(2, "µs"),
    }


def test_google_benchmark_gives_the_median_real_time(tmp_path):
    def run(name, time, **more):
        return {"name": name, "run_name": name, "real_time": time, "time_unit": "us", **more}

    runs = [run("BM_A/8", time) for time in (1, 9, 2)]
    runs += [run("BM_B", 7, aggregate_name="mean"), run("BM_B", 5, aggregate_name="median")]
    assert load_measurements(saved(tmp_path, {"context": {}, "benchmarks": runs})) == {
        "BM_A/8": Measurement(2, "us"),
        "BM_B": Measurement(5, "us"),
    }


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("[", "not valid JSON"),
        ([], "holds no measurements"),
        ([1], "not a list of measurements"),
        ([{"value": 1}], "no name in entry 1"),
        ([PARSE, PARSE | {"value": 2}], "parse_ms twice"),
        *(([PARSE | {"value": bad}], "not a number") for bad in ("1,5", None, True, float("nan"))),
        ({"benchmarks": [{"name": "BM_A", "error_occurred": True}]}, "BM_A failed"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, document, cause):
    with pytest.raises(InputError, match=rf"figures\.json .*{cause}"):
        load_measurements(saved(tmp_path, document))


def test_a_budget_stops_a_slowdown_and_never_passes_without_the_figure(
    sizeguard, fixture_bin, tmp_path
):
    (tmp_path / "budgets.toml").write_text(
        '[[budget]]\nname = "speed"\nmax.measurements.parse_ms = 2'
    )

    def status(*options):
        return sizeguard("check", fixture_bin / "libdep.so", *options, cwd=tmp_path).code

    assert status("--measurements", saved(tmp_path, [PARSE])) == 0
    assert status("--measurements", saved(tmp_path, [PARSE | {"value": 2.01}])) == 1
    assert status() == 2


def test_a_report_shows_them(sizeguard, fixture_bin, tmp_path):
    report = sizeguard(
        "report", fixture_bin / "libdep.so", "--measurements", saved(tmp_path, [PARSE])
    )
    assert ["parse_ms", "1.5", "ms"] in [line.split() for line in report.out.splitlines()]


def test_two_files_that_give_one_name_are_refused(sizeguard, fixture_bin, tmp_path):
    for name, value in (("a.json", 900), ("b.json", 1)):
        (tmp_path / name).write_text(f'[{{"name": "parse_ms", "unit": "ms", "value": {value}}}]')
    (tmp_path / "budgets.toml").write_text('[[budget]]\nname = "m"\nmax.measurements.parse_ms = 10')
    files = ("--measurements", "a.json", "--measurements", "b.json")
    done = sizeguard("check", fixture_bin / "libsample.so", *files, cwd=tmp_path)
    assert done.code == 2
    assert "a.json and b.json both give parse_ms" in done.err
