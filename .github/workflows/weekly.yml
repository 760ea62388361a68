# GitHub disables a scheduled workflow after 60 idle days, so this is a file of
# its own: the tests of each push must not stop with it.
name: Weekly

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test: # to notice a download or a package going away
    uses: ./.github/workflows/test.yml

  sturdiness: # to notice an experiment that holds only by luck
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        setting:
          - --seed 1 --threads 1 --kernels avx2
          - --seed 2 --threads 1 --kernels default
          - --seed 0 --threads 2
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make setup
      - run: .venv/bin/python -m tools.sturdiness ${{ matrix.setting }}
