#!/usr/bin/env bash
# Mints a tender that waits for a claim or a dispatch, and prints it.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# >= 1 && $# <= 3)) || usage "TITLE [LANE] [ACCEPTANCE]"
run_cli tender new --manual --json --lane="${2:-general}" --acceptance="${3:-}" -- "$1"
