#!/usr/bin/env bash
# Examines this host. With RUNNER_TOKEN, as a guest of the hall at CONTROL_HOST or FEDERATION_URL.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

(($# == 0)) || usage "(it takes no arguments; set CONTROL_HOST and RUNNER_TOKEN)"
[[ -z ${CONTROL_HOST:-} ]] || export FEDERATION_URL=http://$CONTROL_HOST:${FEDERATION_PORT:-8080}
run_cli doctor
