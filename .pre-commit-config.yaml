# These use the `lint` extra of the active environment, so their versions are those that CI has.
repos:
  - repo: local
    hooks:
      - id: nbstripout
        name: notebooks without outputs
        entry: nbstripout
        language: system
        types: [jupyter]
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        types: [python]
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: lint-imports
        language: system
        types: [python]
        pass_filenames: false
