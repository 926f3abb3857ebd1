#!/usr/bin/env bash
# Sets up what the tests need and runs them. Arguments go to pytest.
set -euo pipefail
# shellcheck source=scripts/lib/install.sh
source "$(dirname "$0")/lib/install.sh"

install_locked dev
cd "$root"
"$venv/bin/python" -m tests.support
# One more than the cores of a small machine, since many tests mostly wait.
exec "$venv/bin/python" -m pytest --numprocesses=3 "$@"
