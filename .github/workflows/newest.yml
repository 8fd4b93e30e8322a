name: the model packages' newest versions
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions: { contents: read }

jobs:
  family:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { family: deepmd, models: dpa4, packages: "deepmd-kit[torch]" }
          - { family: fairchem2, models: uma, packages: fairchem-core }
          - { family: grace, models: grace, packages: tensorpotential }
          - { family: mace, models: mace, packages: mace-torch }
          - { family: matgl, models: tensornet, packages: matgl }
          - { family: mattersim, models: mattersim, packages: mattersim }
          - { family: nequip, models: nequip or allegro, packages: nequip nequip-allegro }
          - { family: nequix, models: nequix, packages: nequix }
          - { family: orb, models: orb, packages: orb-models }
          - { family: pet, models: pet-, packages: upet }
          - { family: sevennet, models: 7net, packages: sevenn }
    env:
      FAMILY: ${{ matrix.family }}
      MODELS: ${{ matrix.models }}
      PACKAGES: ${{ matrix.packages }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -e '.[dev]'
      - run: uv venv .venv-newest && xargs uv pip install --python .venv-newest <<< "$PACKAGES"
      - run: >-
          env "${FAMILY^^}_PYTHON=$PWD/.venv-newest/bin/python"
          pytest tests/families/check_families.py -k "(conformance or calculator_does) and ($MODELS)"

  real-weights:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -e . chgnet sevenn
      - run: pytest --cleavage-model=chgnet,7net-0 -n auto
