# shellcheck shell=bash
# Sourced by the scripts that set up .venv.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

find_python() {
  local candidate system=/usr/bin/python3
  # A distribution optimises its build. One that pyenv compiled needs about half as much time again.
  "$system" -c 'import ensurepip' 2>/dev/null || system=python3
  for candidate in ${PYTHON:+"$PYTHON"} "$system" python3 python3.14 python3.13 python3.12 python3.11; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      printf '%s\n' "$candidate"
      return
    fi
  done
  die "Python 3.11 or later is needed; install it, or set PYTHON to its path"
}

# install_locked NAME: installs requirements/NAME.txt and this checkout, unless .venv has them already.
install_locked() (
  local lock=$root/requirements/$1.txt stamp=$venv/.installed-$1 python pip wanted
  if command -v flock >/dev/null; then
    exec 9<"$root/pyproject.toml"
    flock 9
  fi
  wanted="$root $(cat "$lock" "$root/pyproject.toml" | cksum)"
  if [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && "$venv/bin/python" -c 'import tenderhall' 2>/dev/null; then
    return
  fi

  echo "Installing into $venv ..." >&2
  python=$(find_python)
  "$venv/bin/python" -c '' 2>/dev/null || "$python" -m venv --clear --without-pip "$venv"
  # Debian and Ubuntu ship Python without ensurepip; their own pip can then install for us.
  if "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$venv/bin/python" -m ensurepip >/dev/null 2>&1; then
    pip=("$venv/bin/python" -m pip)
  elif "$python" -m pip --python "$venv/bin/python" --version >/dev/null 2>&1; then
    pip=("$python" -m pip --python "$venv/bin/python")
  else
    die "this Python has neither ensurepip nor pip; on Debian or Ubuntu, run: sudo apt install python3-venv"
  fi
  # Most of what is installed is never imported, so compiling it all would double the wait.
  pip+=(install --no-compile --quiet --disable-pip-version-check)
  # The lock is complete. An older pip would look for another version of a package that a library wants with extras.
  "${pip[@]}" --no-deps --require-hashes --requirement "$lock"
  "${pip[@]}" --no-deps --no-build-isolation --editable "$root"
  printf '%s' "$wanted" >"$stamp"
)
