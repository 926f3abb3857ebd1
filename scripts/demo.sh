#!/usr/bin/env bash
# Runs the demo: with scripted agents, or with the real one that you name.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# <= 1)) || usage "[AGENT]"
run_cli demo -- "$@"
