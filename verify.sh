#!/usr/bin/env bash
# Smoke-tests a running hall, and leaves nothing on its board.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/scripts/lib/common.sh"

run_cli verify "$@"
