name: tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      # For .ci/colab. The next step makes the project's version the default `python3`.
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: .ci/run

  # Only the end-to-end tests are portable. On macOS they grade inside the Seatbelt sandbox.
  other:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install .
      - run: python -m pytest -c tests/machines/pytest.ini tests/machines
