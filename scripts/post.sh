#!/usr/bin/env bash
# Posts on the board and prints the reply.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# == 2)) || usage "FROM MESSAGE"
run_cli post --json -- "$1" "$2"
