site_name: pytest-cleavage
docs_dir: .
site_dir: site
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/
  !/benchmarks/README.md
  !/references/README.md
plugins: [search, same-dir]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Tasks:
      - docs/ci.md
      - docs/fine-tune.md
      - docs/own-chemistry.md
      - docs/failures.md
      - docs/compare.md
  - Suites:
      - docs/gate.md
      - docs/contract.md
      - docs/relaxed.md
      - docs/decohesion.md
      - docs/dynamics.md
      - docs/reactions.md
      - docs/hubbard.md
  - Reference:
      - docs/options.md
      - docs/python.md
      - docs/models.md
      - docs/data.md
      - docs/build.md
      - docs/training-sets.md
      - docs/reports.md
      - docs/timing.md
      - docs/large-runs.md
      - docs/gpus.md
      - docs/extending.md
      - docs/limits.md
  - Project:
      - benchmarks/README.md
      - references/README.md
      - CONTRIBUTING.md
      - CHANGELOG.md
