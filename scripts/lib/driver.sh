# shellcheck shell=bash
# The schedule that DRIVER_LANE and DRIVER_AGENT describe. Each lane has its own.

lane=${DRIVER_LANE:-general}
driver=driver-$(printf %s "$lane" | LC_ALL=C tr -c 'A-Za-z0-9_-' -)

save_driver() (
  run_cli schedule add driver --replace --name="$driver" --lane="$lane" --agent="${DRIVER_AGENT:-}"
)
