name: surfaces
on: [push, pull_request]

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # With pytest-cleavage, by its git URL, among your package's `test` extras.
      - run: pip install '.[test]'
      - run: >-
          pytest --cleavage -n auto
          --cleavage-markdown="$GITHUB_STEP_SUMMARY" --cleavage-html=report.html
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: cleavage-report
          path: report.html
