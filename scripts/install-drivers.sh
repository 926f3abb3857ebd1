#!/usr/bin/env bash
# Gives the hall a daily driver for DRIVER_LANE, and turns its librarian on. It touches no crontab.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# == 0)) || usage "(it takes no arguments; set DRIVER_LANE and DRIVER_AGENT)"
# shellcheck source=scripts/lib/driver.sh
source "$root/scripts/lib/driver.sh"
save_driver
run_cli schedule on librarian
