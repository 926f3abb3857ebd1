#!/usr/bin/env bash
# Runs a fleet through a partition and the loss of MongoDB's primary, in network namespaces of its own.
# Usage: tests/fleet/prove.sh [PYTEST ARGUMENTS]. As root.
set -euo pipefail
# shellcheck source=scripts/lib/install.sh
source "$(dirname "$0")/../../scripts/lib/install.sh"

for program in ip nft nsenter openssl; do
  command -v "$program" >/dev/null || die "run: apt-get install iproute2 nftables util-linux openssl"
done
install_locked dev
cd "$root"
"$venv/bin/python" -m tests.fleet.site
exec unshare --net "$venv/bin/python" -m pytest tests/fleet/proof.py --timeout=1200 "$@"
