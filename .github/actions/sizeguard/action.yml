name: sizeguard
description: Hold native binaries and wheels against their size budgets, and say why they grew.

inputs:
  paths:
    description: Binaries, wheels, archives or directories; one path or glob a line. ** crosses folders.
    default: dist
  shrink:
    description: >-
      A folder that gets the shrunk wheels and any sdist, which are then checked and recorded. Upload from there.
      The wheels in paths stay as they are, and give the names.
  budgets:
    description: The budget file. By default budgets.toml, else pyproject.toml.
  base:
    description: The build or saved snapshot to count growth from, or pypi:NAME for the last release.
  store:
    description: Where history is kept, as a directory or git:BRANCH. It is the baseline for what base lacks, and records each push to the default branch.
  require-base:
    description: Whether a growth limit without a baseline is an error.
    default: "false"
  pair-with:
    description: The old artifact or binary to take where the baseline is ambiguous; one glob a line.
  whole:
    description: Whether each folder is one artifact, with all its files.
    default: "false"
  with-deps:
    description: Whether each wheel is measured with all that installing it brings.
    default: "false"
  extras:
    description: The extras that with-deps installs, separated by commas.
  only:
    description: Check only the budgets with these names; one glob a line.
  labels:
    description: How it was built; one KEY=VALUE a line.
  measurements:
    description: JSON files with figures such as parse time; one a line.
  debug-files:
    description: Files or folders with the names of stripped binaries; one path or glob a line.
  junit:
    description: Also write JUnit XML to this file.
  comment:
    description: Whether to comment on a pull request.
    default: "true"
  key:
    description: Names the comment. Each key has its own.
    default: default
  only-if-changed:
    description: Whether to stay silent when nothing changed.
    default: "false"
  token:
    description: The token to comment with. No other step gets it.
    default: ${{ github.token }}
  python:
    description: The Python that runs sizeguard; 3.11 or newer.
    default: python3

outputs:
  status:
    description: pass, fail or error.
    value: ${{ steps.check.outputs.status }}
  passed:
    description: The number of checks within budget and not near the limit.
    value: ${{ steps.check.outputs.passed }}
  warned:
    description: The number of checks near the limit.
    value: ${{ steps.check.outputs.warned }}
  failed:
    description: The number of checks that failed.
    value: ${{ steps.check.outputs.failed }}
  skipped:
    description: The number of checks that were not made.
    value: ${{ steps.check.outputs.skipped }}
  errors:
    description: The number of errors.
    value: ${{ steps.check.outputs.errors }}
  report:
    description: The path of the JSON result, for `sizeguard comment`.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install sizeguard
      id: install
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        if ! "$INPUT_PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
          echo "::error::sizeguard needs Python 3.11 or newer; name one in the python input"
          exit 2
        fi
        folder=$(mktemp -d "${RUNNER_TEMP//\\//}/sizeguard.XXXXXX")
        # -P keeps the modules of the project under test off the import path.
        "$INPUT_PYTHON" -P -m venv "$folder/venv"
        bin=$folder/venv/bin
        [[ -d $bin ]] || bin=$folder/venv/Scripts
        "$bin/python" -P -m pip install --quiet --disable-pip-version-check \
          "$GITHUB_ACTION_PATH/../../.."
        printf '%s\n' "program=$bin/sizeguard" "folder=$folder" >> "$GITHUB_OUTPUT"

    - name: Shrink the wheels
      id: shrink
      shell: bash
      env:
        SIZEGUARD: ${{ steps.install.outputs.program }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SHRINK: ${{ inputs.shrink }}
        INPUT_BUDGETS: ${{ inputs.budgets }}
      run: |
        source "$GITHUB_ACTION_PATH/shrink.sh"
        # The steps go on, so that a failure here replaces an earlier comment too.
        code=0
        shrink_paths || code=2
        echo "code=$code" >> "$GITHUB_OUTPUT"

    - name: Check the budgets
      id: check
      shell: bash
      env:
        SIZEGUARD: ${{ steps.install.outputs.program }}
        REPORT: ${{ steps.install.outputs.folder }}/result.json
        SHRINK_CODE: ${{ steps.shrink.outputs.code }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SHRINK: ${{ inputs.shrink }}
        INPUT_BUDGETS: ${{ inputs.budgets }}
        INPUT_STORE: ${{ inputs.store }}
        INPUT_LABELS: ${{ inputs.labels }}
        INPUT_MEASUREMENTS: ${{ inputs.measurements }}
        INPUT_DEBUG_FILES: ${{ inputs.debug-files }}
        INPUT_WHOLE: ${{ inputs.whole }}
        INPUT_WITH_DEPS: ${{ inputs.with-deps }}
        INPUT_EXTRAS: ${{ inputs.extras }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_REQUIRE_BASE: ${{ inputs.require-base }}
        INPUT_PAIR_WITH: ${{ inputs.pair-with }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_JUNIT: ${{ inputs.junit }}
      run: |
        source "$GITHUB_ACTION_PATH/trust-workspace.sh"
        source "$GITHUB_ACTION_PATH/arguments.sh"
        [[ -z $shrunk ]] || take_shrunk_wheels
        choose_what_counts
        add_option --base "$INPUT_BASE"
        # Any value but false asks for it, so that a misspelling does not loosen the gate.
        [[ ${INPUT_REQUIRE_BASE:-false} == [Ff]alse ]] || options+=(--require-base)
        add_option --pair-with "$INPUT_PAIR_WITH"
        add_option --only "$INPUT_ONLY"
        add_option --junit "$INPUT_JUNIT"
        code=0
        if [[ $SHRINK_CODE == 0 ]]; then
          "$SIZEGUARD" check --format json -o "$REPORT" "${options[@]}" -- "${paths[@]}" || code=$?
        else
          cp "$GITHUB_ACTION_PATH/unshrunk.json" "$REPORT"
          printf '\n%s\n' "**ERROR**: the wheels could not be shrunk, so nothing was checked." \
            >> "$GITHUB_STEP_SUMMARY"
        fi
        if [[ $SHRINK_CODE != 0 || ! -s $REPORT ]]; then
          # Without a result, an earlier comment would go on saying that all is well.
          [[ -s $REPORT ]] || cp "$GITHUB_ACTION_PATH/unchecked.json" "$REPORT"
          printf '%s\n' status=error errors=1 {passed,warned,failed,skipped}=0 \
            "report=$REPORT" >> "$GITHUB_OUTPUT"
          code=2
        fi
        echo "code=$code" >> "$GITHUB_OUTPUT"

    - name: Comment on the pull request
      shell: bash
      env:
        SIZEGUARD: ${{ steps.install.outputs.program }}
        REPORT: ${{ steps.check.outputs.report }}
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_ONLY_IF_CHANGED: ${{ inputs.only-if-changed }}
      run: |
        [[ $INPUT_COMMENT == true && $GITHUB_EVENT_NAME == pull_request* ]] || exit 0
        options=("--key=$INPUT_KEY")
        [[ $INPUT_ONLY_IF_CHANGED != true ]] || options+=(--only-if-changed)
        "$SIZEGUARD" comment "$REPORT" "${options[@]}" ||
          echo "::warning::sizeguard could not comment; the report is in the job's summary"

    - name: Record history
      shell: bash
      env:
        SIZEGUARD: ${{ steps.install.outputs.program }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        SHRINK_CODE: ${{ steps.shrink.outputs.code }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SHRINK: ${{ inputs.shrink }}
        INPUT_BUDGETS: ${{ inputs.budgets }}
        INPUT_STORE: ${{ inputs.store }}
        INPUT_LABELS: ${{ inputs.labels }}
        INPUT_MEASUREMENTS: ${{ inputs.measurements }}
        INPUT_DEBUG_FILES: ${{ inputs.debug-files }}
        INPUT_WHOLE: ${{ inputs.whole }}
        INPUT_WITH_DEPS: ${{ inputs.with-deps }}
        INPUT_EXTRAS: ${{ inputs.extras }}
      run: |
        [[ $GITHUB_EVENT_NAME == push && $GITHUB_REF == "refs/heads/$DEFAULT_BRANCH" ]] || exit 0
        # Whatever the verdict, this build is the next one's baseline. Without its record, an
        # error that comes from the baseline would never clear.
        [[ -n $INPUT_STORE && $SHRINK_CODE == 0 ]] || exit 0
        source "$GITHUB_ACTION_PATH/trust-workspace.sh"
        source "$GITHUB_ACTION_PATH/arguments.sh"
        [[ -z $shrunk ]] || take_shrunk_wheels
        choose_what_counts
        "$SIZEGUARD" history record "${options[@]}" -- "${paths[@]}"

    - name: Apply the verdict
      shell: bash
      env:
        CODE: ${{ steps.check.outputs.code }}
      run: exit "$CODE"
