# shellcheck shell=bash
# Sourced by the project's scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/.venv

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

usage() {
  printf 'usage: %s %s\n' "$0" "$*" >&2
  exit 2
}

# Replaces the script with the checkout's command, or else with an installed one.
run_cli() {
  [[ -x $venv/bin/tenderhall ]] && exec "$venv/bin/tenderhall" "$@"
  command -v tenderhall >/dev/null || die "Tenderhall is not installed; run $root/bootstrap.sh"
  exec tenderhall "$@"
}
