name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: ${{ matrix.python }}
      # The runner has conda, with which `make test-windows` installs micromamba.
      - run: bash .ci/run

  platforms:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    defaults:
      run:
        shell: bash
    env:
      WHEEL: fixtures/demo-1.0-py3-none-linux_x86_64.whl
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - name: Install
        run: python -m pip install .
      - name: Report
        run: sizeguard report "$WHEEL" fixtures/bin/libsample.dylib fixtures/bin/sample.dll
      - name: Check
        run: sizeguard check "$WHEEL" --budgets fixtures/demo-budgets.toml
      - name: Record
        run: |
          sizeguard history record "$WHEEL" --store "$RUNNER_TEMP/history"
          sizeguard history list --store "$RUNNER_TEMP/history"
      # The tests under Wine have no git for Windows. Without a remote, nothing is pushed.
      - name: Record on a branch
        run: |
          wheel=$PWD/$WHEEL
          git init --quiet "$RUNNER_TEMP/clone"
          cd "$RUNNER_TEMP/clone"
          git -c user.name=CI -c user.email=ci@invalid commit --quiet --allow-empty --message Start
          sizeguard history record "$wheel" --store git:size-history
          sizeguard history list --store git:size-history
      - name: Check with a wildcard that the shell leaves alone
        if: runner.os == 'Windows'
        shell: cmd
        run: sizeguard check fixtures\*.whl --budgets fixtures\demo-budgets.toml --only s*
      - name: Check through the action
        uses: ./.github/actions/sizeguard
        with:
          paths: fixtures/**/demo-*.whl
          budgets: fixtures/demo-budgets.toml
          python: python
          comment: false

  size:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
      - run: make wheel
      - uses: ./.github/actions/sizeguard
        with:
          paths: build/dist
          store: git:size-history
          key: wireproto

  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write # to push the size-history branch
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
      - run: make wheel
      - uses: ./.github/actions/sizeguard
        with:
          paths: build/dist
          store: git:size-history
