#!/usr/bin/env bash
# Prints the latest posts as JSON.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# <= 1)) || usage "[LIMIT]"
run_cli board --json --limit="${1:-20}"
