name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test

  # Each of our own dependencies at its lower bound, on the oldest Python.
  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: pip install uv
      - run: uv pip compile pyproject.toml --resolution lowest-direct --output-file "$RUNNER_TEMP/lowest.txt"
      - run: uv pip install --system -r "$RUNNER_TEMP/lowest.txt" -e '.[cluster,tune]' pytest pytest-xdist
      - run: pytest -q -n 2 --dist loadfile

  # Python 3.12 and later get another release of RecBole.
  install:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install --no-cache-dir .
      - name: Train, export and recommend, outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          run_recbole --model=CARFeedback --dataset=demo --epochs=1 --export_dir=saved/demo
          newsfb recommend saved/demo --session 11,42
