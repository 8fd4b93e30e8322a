name: surfaces, in full
on: workflow_dispatch

env:
  PYTEST_CLEAVAGE_CACHE: ${{ github.workspace }}/.cleavage-cache

jobs:
  part:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        part: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: |
            .cleavage-cache/downloads
            .cleavage-cache/data
          key: cleavage-paper
      - run: pip install '.[test]'
      - run: >-
          pytest --cleavage-only --cleavage-data=paper -n auto
          --cleavage-part=${{ matrix.part }}/4 --cleavage-json=part-${{ matrix.part }}.json
      - uses: actions/upload-artifact@v4
        with:
          name: part-${{ matrix.part }}
          path: part-${{ matrix.part }}.json

  gate:
    needs: part
    # A skipped job counts as a pass, so this one runs, and fails, when a part is missing.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install '.[test]'
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: pytest-cleavage merge part-*.json --markdown "$GITHUB_STEP_SUMMARY"
