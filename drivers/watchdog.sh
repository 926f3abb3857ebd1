#!/usr/bin/env bash
# Looks at the hall's parts and at WATCH_URLS, and prints what has changed since its last look.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

(($# == 0)) || usage "(it takes no arguments; set WATCH_URLS)"
read -rd '' -a urls <<<"${WATCH_URLS:-}" || true
(run_cli schedule add services --replace --name=watchdog "${urls[@]/#/--url=}") >/dev/null
run_cli schedule run --quiet watchdog
