#!/usr/bin/env bash
# Adds the minions of MINION_NAMES that are missing, as OpenClaw agents on MINION_MODEL.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

run_cli agent minions "$@"
