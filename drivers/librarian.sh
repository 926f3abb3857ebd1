#!/usr/bin/env bash
# Does the librarian's round now.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

(($# == 0)) || usage "(it takes no arguments)"
run_cli schedule run librarian
