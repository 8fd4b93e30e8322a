name: pytest-cleavage
description: Fail if a change made an interatomic potential worse at surfaces

inputs:
  install:
    description: The arguments of `pip install` for your model
    default: .
  arguments:
    description: More arguments of pytest
    default: -n auto
  python-version:
    description: From 3.11 to 3.13
    default: "3.12"
  name:
    description: Of the report and the comment. Each use in one workflow needs its own
    default: cleavage
  token:
    description: For the comment. Give an empty one to write none
    default: ${{ github.token }}

# Inputs reach a shell only as variables, so none is ever run. xargs splits them as a shell would.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cache/pip
          ~/.cache/pytest-cleavage/downloads
          ~/.cache/pytest-cleavage/data
        key: ${{ inputs.name }}-${{ runner.os }}-${{ hashFiles('baselines/**') }}
        restore-keys: ${{ inputs.name }}-${{ runner.os }}-
    - id: install
      shell: bash
      env:
        INSTALL: ${{ inputs.install }}
      run: xargs python -m pip install "$GITHUB_ACTION_PATH" <<< "$INSTALL"
    - id: gate
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ runner.temp }}/${{ inputs.name }}
      run: |
        status=0
        xargs python -m pytest --cleavage --cleavage-only --cleavage-markdown="$OUT/summary.md" \
          --cleavage-html="$OUT/report.html" --cleavage-json="$OUT/results.json" \
          <<< "$ARGUMENTS" || status=1
        if [ -f "$OUT/summary.md" ]; then cat "$OUT/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi
        if [ -d cleavage-failures ]; then cp -r cleavage-failures "$OUT/"; fi
        exit $status
    - if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/${{ inputs.name }}
    - id: comment
      if: ${{ !cancelled() && inputs.token && steps.install.outcome == 'success' }}
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        NAME: ${{ inputs.name }}
        OUT: ${{ runner.temp }}/${{ inputs.name }}
      run: python -m pytest_cleavage.cli comment "$OUT/summary.md" --name="$NAME"
