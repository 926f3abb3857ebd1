#!/usr/bin/env bash
# Runs the real Dockerfile and compose.yaml under Podman, with no image registry, in a network namespace of its own.
# Usage: tests/compose/prove.sh FOLDER [PYTEST ARGUMENTS]. As root, on Debian 12. FOLDER keeps the images for next time.
set -euo pipefail
# shellcheck source=scripts/lib/install.sh
source "$(dirname "$0")/../../scripts/lib/install.sh"

[[ ${1:-} ]] || usage "FOLDER [PYTEST ARGUMENTS]"
for program in podman runc iptables ip debootstrap; do
  command -v "$program" >/dev/null || die "run: apt-get install podman runc netavark aardvark-dns iptables iproute2 debootstrap"
done
install_locked dev
folder=$(realpath -m "$1")
cd "$root"
"$venv/bin/python" -m tests.compose.stand_ins "$folder"
exec unshare --net "$venv/bin/python" -m tests.compose.podman "$folder" "${@:2}"
