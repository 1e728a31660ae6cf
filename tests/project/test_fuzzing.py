"""A short run of the fuzzer, and proof that it notices what it is there to find."""

import pytest
from fuzzing import runner
from fuzzing.cases import FAMILIES
from fuzzing.parsers import PARSERS

FAULTS = """
import itertools, os, signal
faults = {
    runner.make_case(1, 0)[1]: lambda: os.kill(os.getpid(), signal.SIGKILL),
    runner.make_case(1, 1)[1]: lambda: sum(itertools.repeat(0)),
    runner.make_case(1, 2)[1]: lambda: 1 // 0,
}
runner.is_accepted = lambda _, case, *rest: faults.get(case, object)()
runner.CPU_SECONDS_PER_CASE = 1
"""


@pytest.mark.slow
def test_every_mutated_input_is_measured_or_refused_by_name():
    outcomes = list(runner.run_cases(1, range(2700), every=4))
    assert [outcome for outcome in outcomes if outcome.verdict == "fault"] == []
    # Signs of a build are only evidence, so damaged ones are passed over.
    for verdict, families in (
        ("accepted", {*FAMILIES}),
        ("refused", {*FAMILIES} - {"build signs"}),
    ):
        assert {outcome.family for outcome in outcomes if outcome.verdict == verdict} == families


@pytest.mark.parametrize("name", PARSERS)
def test_each_parser_of_the_guided_fuzzer_has_its_files_and_takes_its_seeds(name):
    parser = PARSERS[name]
    patterns = parser.patterns.split()
    assert [pattern for pattern in patterns if not parser._replace(patterns=pattern).files] == []
    assert len([parser.parse(seed) for seed in parser.seeds()]) > 0


@pytest.mark.slow
def test_a_run_reports_a_crash_a_hang_and_an_exception_and_goes_on():
    outcomes = list(runner.run_cases(1, range(4), FAULTS))
    assert [outcome.verdict for outcome in outcomes] == ["fault", "fault", "fault", "accepted"]
