#!/usr/bin/env bash
# Backs the running hall up into BACKUP_DIR, and keeps its newest BACKUP_ROTATION backups there.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# == 0)) || usage "(it takes no arguments; set BACKUP_DIR and BACKUP_ROTATION)"
run_cli backup
