# shellcheck shell=bash
# Sourced by the scripts that set up .venv. It must run on macOS's bash 3.2, with BSD's tools.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# first_python CODE: prints the first Python that runs this code without an error.
first_python() {
  local candidate first=/usr/bin/python3 # A distribution optimises its build. One that pyenv compiled is much slower.
  # Apple's is old, and opens a dialog while the developer tools are missing.
  [[ $(uname -s) != Darwin ]] || first=
  for candidate in "${PYTHON:-}" "$first" python3.14 python3.13 python3.12 python3.11 python3; do
    if [[ $candidate ]] && "$candidate" -c "import sys; $1" 2>/dev/null; then
      command -v "$candidate"
      return
    fi
  done
  return 1
}

# Runs any pip that this machine has. Where none is installed, it runs the one that Python carries for new venvs.
any_pip() {
  local python found='import importlib.util; sys.exit(sys.version_info < (3, 8) or not importlib.util.find_spec("pip"))'
  if python=$(first_python "$found"); then
    PIP_REQUIRE_VIRTUALENV=false "$python" -m pip --disable-pip-version-check "$@"
  elif python=$(first_python 'import ensurepip; sys.exit(sys.version_info < (3, 8))'); then
    [[ -d $scratch/pip ]] || "$python" -m venv "$scratch/pip"
    "$scratch/pip/bin/python" -m pip --disable-pip-version-check "$@"
  else
    die "pip, or uv 0.9 or later, is needed. On Debian or Ubuntu, run: sudo apt install python3-pip"
  fi
}

# pip_setting NAME: prints the value that `pip install` would use, from the environment or else from $listed.
pip_setting() {
  local variable section value
  variable=PIP_$(printf %s "$1" | tr 'a-z-' 'A-Z_')
  value=${!variable:-}
  for section in install global; do
    [[ $value ]] || value=$(sed -n "s/^$section\.$1=.\(.*\).\$/\1/p" <<<"$listed" | sed 's/\\n/ /g')
  done
  printf %s "$value"
}

# offer VARIABLE VALUE: exports the value, unless it is empty or the user has set the variable.
offer() {
  if [[ $2 && -z ${!1:-} ]]; then export "$1=$2"; fi
}

# uv reads none of pip's settings. They go through the environment, since an address may hold a password.
follow_pip_settings() {
  local listed link links=
  listed=$(any_pip config list 2>/dev/null) || true
  offer UV_INDEX_URL "$(pip_setting index-url)"
  offer UV_EXTRA_INDEX_URL "$(pip_setting extra-index-url)"
  offer UV_INSECURE_HOST "$(pip_setting trusted-host)"
  offer UV_HTTP_TIMEOUT "$(pip_setting timeout | cut -d. -f1)"
  offer SSL_CERT_FILE "$(pip_setting cert)"
  offer SSL_CLIENT_CERT "$(pip_setting client-cert)"
  offer ALL_PROXY "$(pip_setting proxy)"
  if [[ $(pip_setting keyring-provider) == subprocess ]]; then offer UV_KEYRING_PROVIDER subprocess; fi
  # pip passes over a folder that is missing, where uv would stop.
  for link in $(pip_setting find-links); do
    if [[ $link == *://* || -e $link ]]; then links=${links:+$links,}$link; fi
  done
  offer UV_FIND_LINKS "$links"
  case $(pip_setting no-index) in
    1 | [Tt]rue | [Yy]es | [Oo]n) no_index=--no-index ;;
  esac
  # As pip does, it trusts the system's certificates and looks in every index. The hashes make the latter safe.
  offer UV_SYSTEM_CERTS true
  offer UV_INDEX_STRATEGY unsafe-best-match
}

# fetch_uv LOCK: unpacks the locked wheel of uv into $scratch.
fetch_uv() {
  awk '/^[^ ]/ { is_wanted = /^uv==/ } is_wanted' "$1" >"$scratch/uv.txt"
  any_pip download --quiet --no-deps --only-binary :all: --require-hashes --requirement "$scratch/uv.txt" --dest "$scratch"
  "$(first_python 'import zipfile')" -m zipfile -e "$scratch"/uv-*.whl "$scratch/wheel"
  mv "$scratch"/wheel/uv-*.data/scripts/uv "$scratch/uv"
  chmod +x "$scratch/uv"
}

is_recent_uv() {
  local version
  version=$("$1" --version 2>/dev/null) && [[ $version != "uv 0."[0-8].* ]]
}

# install_locked NAME: installs requirements/NAME.txt and this checkout, unless .venv has them already.
install_locked() (
  local lock=$root/requirements/$1.txt stamp=$venv/.installed-$1 install no_index python uv wanted
  if command -v flock >/dev/null; then
    exec 9<"$root/pyproject.toml"
    flock 9
  fi
  wanted="$root $(cat "$lock" "$root/pyproject.toml" | cksum)"
  if [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && "$venv/bin/python" -c 'import tenderhall' 2>/dev/null; then
    return
  fi

  echo "Installing into $venv ..." >&2
  scratch=$(mktemp -d "${TMPDIR:-/tmp}/tenderhall.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  "$venv/bin/python" -c '' 2>/dev/null || rm -rf "$venv"
  # Some packages have no build for an Intel Python under Rosetta.
  python=$(first_python 'import os; sys.exit(sys.version_info < (3, 11) or os.uname()[::4] == ("Darwin", "x86_64"))') || true
  # While the downloads last, a core is free to compile our own code. Of the libraries, most is never imported.
  if [[ $python ]]; then (cd "$root" && "$python" -m compileall -qq agents base constitution council services src) 9<&- & fi
  for uv in "$venv/bin/uv" uv "$scratch/uv"; do
    if is_recent_uv "$uv"; then break; fi
  done
  [[ $uv != "$scratch/uv" ]] || fetch_uv "$lock"
  install=(pip install --quiet --python "$venv/bin/python" --no-deps)
  follow_pip_settings

  if [[ ! -d $venv ]]; then
    if [[ -z $python ]]; then
      echo "There is no Python 3.11 or later on PATH, so uv looks for one, or fetches it ..." >&2
      python=3.11
    fi
    "$uv" venv --quiet --no-project --python "$python" "$venv" ||
      die "Python 3.11 or later is needed; install it, or set PYTHON to its path"
  fi
  if [[ $uv == "$scratch/uv" ]]; then # The hall needs uv too, and its wheel is here already.
    "$uv" "${install[@]}" --no-index --find-links "$scratch" --require-hashes --requirement "$scratch/uv.txt"
  fi
  "$uv" "${install[@]}" ${no_index:+"$no_index"} --require-hashes --requirement "$lock" --build-constraints "$lock"
  # The parts start at once, and each of them would compile the libraries that they share.
  "$venv/bin/python" -c 'import fastapi, httpx, pymongo, uvicorn' 9<&- &
  "$uv" "${install[@]}" --no-build-isolation --editable "$root"
  printf '%s' "$wanted" >"$stamp"
)
