#!/usr/bin/env bash
# Joins a company on a Paperclip server, or hires the roster into one. .env.example lists its variables.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"

(($# == 0)) || usage "(it takes no arguments; set PAPERCLIP_API_URL and the variables beside it in .env.example)"
run_cli register paperclip
