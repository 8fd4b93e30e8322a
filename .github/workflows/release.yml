name: release
on:
  push:
    tags: ["v*"]
permissions: { contents: read }

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  release:
    needs: tests
    runs-on: ubuntu-latest
    permissions: { contents: write }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: tests/run -m slow
      - run: .venv/bin/hatchling build
      - name: The tag is the package's version
        run: test "v$(.venv/bin/hatchling version)" = "$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
