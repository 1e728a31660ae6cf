"""`sizeguard check`"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from sizeguard.budgets.checking import checking
from sizeguard.budgets.checking.baseline import Matched
from sizeguard.budgets.checking.folders import needs_only_listing
from sizeguard.budgets.checking.result import CheckResult, Finding
from sizeguard.budgets.discovery import load_budgets
from sizeguard.budgets.model import BudgetFile
from sizeguard.ci.actions import in_actions, is_step_summary
from sizeguard.cli import options
from sizeguard.cli.baselines import Baselines, baseline_options
from sizeguard.cli.ci_reports import CiReports
from sizeguard.cli.output import Output, shareable, show_problems, warn
from sizeguard.cli.reading import Reading
from sizeguard.inputs.folders import folder_name
from sizeguard.measuring.binary import Need, Options
from sizeguard.output.views.check.screen import DEFAULT_TOP, check_sheet, check_view
from sizeguard.snapshot.model import Snapshot

_EXIT_STATUS = {"pass": 0, "fail": 1, "error": 2}


@click.command()
@options.paths_argument
@options.budgets_option
@click.option(
    "--only",
    multiple=True,
    metavar="GLOB",
    help="Check only the budgets with this name. May be repeated.",
)
@baseline_options
@click.option("--require-base", is_flag=True, help="A growth limit without a baseline is an error.")
@click.option(
    "--require-same-config",
    is_flag=True,
    help="Refuse a baseline with another toolchain, label or stripped state.",
)
@options.rows_option(
    DEFAULT_TOP, "Targets and names shown for each rule. JSON and CSV always have every target."
)
@click.option("--junit", type=options.OUTPUT, help="Also write JUnit XML to this file.")
@options.reading_options
@options.output_options()
def check(
    paths: tuple[Path, ...],
    budgets_path: Path | None,
    only: tuple[str, ...],
    baselines: Baselines,
    require_base: bool,
    require_same_config: bool,
    top: int,
    junit: Path | None,
    reading: Reading,
    output: Output,
) -> int:
    """Hold artifacts against their budgets.

    \b
    Examples:
      sizeguard check dist/
      sizeguard check dist/ --base pypi:mypackage
      sizeguard check dist/ --base main.json.gz
      sizeguard check dist/ --store git:size-history
      sizeguard check dist/ --only 'linux-*' --summary "$GITHUB_STEP_SUMMARY"
      sizeguard check libproto.so --budgets ci/budgets.toml --format json -o result.json

    \b
    A budgets.toml to start from:
      [[budget]]
      name = "wheels"
      artifact = "*.whl"
      max.file_size = "20 MiB"

    In GitHub Actions it also writes the step summary, annotations and step outputs.

    Exit status: 0 within budget, 1 a budget is broken, 2 could not check.
    """
    if is_step_summary(output.summary):
        output = output._replace(summary=None)  # written below, within its size limit
    ci_reports = CiReports(output, junit, top, budgets_path)
    with ci_reports.of_errors():
        budgets = load_budgets(budgets_path)
        selected = budgets.select(only)  # a wrong --only is refused before any long work
        judge = partial(
            checking.verdict,
            budgets=budgets,
            only=only,
            pair_with=baselines.pair_with,
            require_base=require_base,
            require_same_config=require_same_config,
            counts=output.format == "json",
        )
        if baselines.are_given or selected.needs_symbols or reading.with_deps:
            lines = Need.IF_SMALL if baselines.are_given else Need.NONE  # to name an inlined header
            wanted = Options(
                graph=baselines.are_given, source_lines=lines, audits=selected.needs_symbols
            )
            snapshot, base = baselines.compare(reading, paths, wanted)
            result = judge(snapshot, base=base)
        else:
            base = Matched()
            snapshot, result = _quickly(reading, paths, selected, partial(judge, base=base))
        # On the screen, stderr tells what went wrong. Whatever is saved has to tell it itself.
        saved = output.is_saved
        if result.status == "fail":
            from sizeguard.cli.next_step import Run, with_next_step

            run = Run(paths, budgets_path, only, baselines, reading)
            result = with_next_step(result, snapshot, base, selected, run, saved or in_actions())
    logged, result = result, shareable(result)
    if snapshot.artifacts or saved:
        output.write(
            result, lambda: check_view(result, top, problems=saved), lambda: check_sheet(result)
        )
    for warning in logged.warnings:
        warn(warning)
    show_problems(logged.errors)
    ci_reports.write(result)
    return _EXIT_STATUS[result.status]


def _quickly(
    reading: Reading,
    paths: Sequence[Path],
    budgets: BudgetFile,
    judge: Callable[[Snapshot], CheckResult],
) -> tuple[Snapshot, CheckResult]:
    """Symbols are the slow part, and in a folder so is opening its files.

    Unless a rule needs them, they are read only where there is something to explain.
    """
    names = [folder_name(path) for path in paths if path.is_dir()]
    with reading.session() as session:
        build = reading.build(paths, Options(audits=False))

        def attempt(options: Options) -> tuple[Snapshot, CheckResult]:
            (snapshot,) = session.measure(build._replace(options=options, keep=not options.symbols))
            return snapshot, judge(snapshot)

        opens = bool(reading.debug_files) or not needs_only_listing(budgets.budgets, names)
        sizes = replace(build.options, symbols=False)
        snapshot, result = attempt(replace(sizes, opens=opens))
        folders = {item.name for item in snapshot.artifacts if item.kind == "directory"}
        is_only_listed = bool(folders) and not opens
        # The causes of gpu_size are in the headers, and those of a folder are its files.
        broken = [f for f in result.findings if f.status == "fail" and f.metric]
        if any(f.metric != "gpu_size" and (f.binary or f.artifact not in folders) for f in broken):
            named = None if is_only_listed else _binaries_named(broken)
            return attempt(replace(build.options, symbols_of=named, parses_names=True))
        return attempt(sizes) if broken and is_only_listed else (snapshot, result)


def _binaries_named(broken: Sequence[Finding]) -> dict[str, set[str]]:
    """Those that broke a limit, or are among the largest parts of what did, with their figures."""
    named = defaultdict[str, set[str]](set)
    for finding in broken:
        if finding.binary and finding.metric:
            named[finding.binary].add(finding.metric)
        for cause in finding.causes:
            for file in (cause, *cause.details):  # those of a distribution
                if file.kind == "binary":
                    named[file.name].add("file_size")
    return dict(named)
