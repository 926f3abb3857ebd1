#!/usr/bin/env bash
# Runs a prompt or a tender, follows it, and exits with its result.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# == 1 || $# == 2)) || usage "AGENT PROMPT | [AGENT] TENDER-n"
run_cli dispatch -- "$@"
