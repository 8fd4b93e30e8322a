# These use the tools that tests/run installs, so they are the ones that CI runs.
repos:
  - repo: local
    hooks:
      - { id: ruff, name: ruff, language: system, types: [python], entry: .venv/bin/ruff check --fix }
      - { id: format, name: format, language: system, types: [python], entry: .venv/bin/ruff format }
      - { id: mypy, name: mypy, language: system, types: [python], entry: .venv/bin/mypy, pass_filenames: false }
