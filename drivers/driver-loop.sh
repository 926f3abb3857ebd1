#!/usr/bin/env bash
# Has the first waiting tender of DRIVER_LANE done, by DRIVER_AGENT or else by the market's choice.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

(($# == 0)) || usage "(it takes no arguments; set DRIVER_LANE and DRIVER_AGENT)"
# shellcheck source=scripts/lib/driver.sh
source "$root/scripts/lib/driver.sh"
save_driver >/dev/null
run_cli schedule run --wait "$driver"
