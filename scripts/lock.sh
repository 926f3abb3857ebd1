#!/usr/bin/env bash
# Writes requirements/ anew from pyproject.toml. It needs uv; arguments such as --upgrade go to it.
set -euo pipefail
cd "$(dirname "$0")/.."

compile=(uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --generate-hashes --no-header
  --all-extras)
"${compile[@]}" --no-annotate --group build --output-file requirements/run.txt "$@"
"${compile[@]}" --no-annotate --group build --group dev --constraints requirements/run.txt \
  --output-file requirements/dev.txt "$@"
