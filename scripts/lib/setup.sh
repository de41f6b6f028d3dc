# shellcheck shell=bash
# Installs what the scripts need. Every function does nothing when its part is already there.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${EVALBISECT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/evalbisect}
LLAMA_CPP_BUILD=9222
LLAMA_CPP_CUDA_BUILD=6800      # It has kernels for every GPU up to Hopper. Later ones leave out the A100 and the H100.
LLAMA_CPP_BLACKWELL_BUILD=7700 # It has them for compute capability 12.

# shellcheck disable=SC2034 # For the scripts that source this one.
BUILD_PACKAGES=(
  ca-certificates ccache cmake curl g++ git ninja-build pkg-config python3 python3-venv
  libabsl-dev libarchive-dev libboost-math-dev libcli11-dev libcpp-httplib-dev libcurl4-openssl-dev libfmt-dev libgit2-dev
  libicu-dev libpugixml-dev libre2-dev libsnappy-dev libsqlite3-dev libsqlitecpp-dev libssl-dev libyaml-cpp-dev libzstd-dev
  nlohmann-json3-dev
)

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 125
}

# need_packages NAME...: Debian packages.
need_packages() {
  [[ -z ${EVALBISECT_NO_INSTALL:-} ]] || return 0
  if ! command -v apt-get >/dev/null; then
    die "this script installs packages only with apt-get. Install your system's equivalents of:
  $*
and run it again with EVALBISECT_NO_INSTALL=1."
  fi
  local missing=() name sudo=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# need_packages_without_services NAME...: as root. Debian would start a new package's daemons, now and at boot.
need_packages_without_services() (
  [[ -z ${EVALBISECT_NO_INSTALL:-} ]] || return 0
  local policy=/usr/sbin/policy-rc.d units=/etc/systemd/system before unit
  enabled_units() { find "$units" -type l -path '*.wants/*' 2>/dev/null | sort || true; }
  before=$(enabled_units)
  if [[ ! -e $policy ]] && command -v apt-get >/dev/null; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod +x "$policy"
  fi
  need_packages "$@"
  comm -13 <(printf '%s\n' "$before") <(enabled_units) | while read -r unit; do rm -f "$unit"; done
)

# need_venv NAME REQUIREMENTS: the Python environment $CACHE/venvs/NAME.
need_venv() {
  local dir=$CACHE/venvs/$1
  cmp -s "$2" "$dir/requirements.txt" && return 0
  say "Installing the Python packages of ${2#"$ROOT"/}"
  python3 -m venv --clear "$dir"
  "$dir/bin/pip" install -q --no-compile -r "$2" >&2
  cp "$2" "$dir/requirements.txt"
}

# need_conda_package DIR SPEC: a conda-forge package, in an environment of its own.
need_conda_package() {
  [[ -e $1/.complete ]] && return 0
  local conda
  if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
    die "${2%%=*} comes from conda-forge, and micromamba, mamba and conda are all missing.
Install one (https://mamba.readthedocs.io), and run this again."
  fi
  say "Installing $2 from conda-forge"
  rm -rf "$1"
  "$conda" create -q -y -p "$1" --override-channels -c conda-forge "$2" >&2
  touch "$1/.complete"
}

# need_conda_program PROGRAM SPEC: puts PROGRAM on the PATH, and nothing else of its environment.
need_conda_program() {
  command -v "$1" >/dev/null && return 0
  local dir=$CACHE/conda/${2//[^A-Za-z0-9.]/-}
  need_conda_package "$dir" "$2"
  mkdir -p "$dir/only"
  ln -sf "../bin/$1" "$dir/only/$1"
  export PATH=$dir/only:$PATH
}

# For the tests of the HTML report. Playwright drives it, and downloads no browser of its own.
need_browser() { need_packages chromium-headless-shell fonts-dejavu-core; }

need_llama_server() { need_conda_program llama-server "llama.cpp=$LLAMA_CPP_BUILD=cpu*"; }

need_cuda_llama_server() {
  command -v llama-server >/dev/null && return 0
  local capability build=$LLAMA_CPP_CUDA_BUILD
  capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader --id=0) || true
  case $capability in
    [5-9].*) ;;
    12.*) build=$LLAMA_CPP_BLACKWELL_BUILD ;;
    *) say "llama.cpp has no kernels for this GPU, so the driver compiles them at the first start. That may take minutes." ;;
  esac
  need_conda_program llama-server "llama.cpp=$build=cuda*"
}

has_nvidia_gpu() { [[ ${CUDA_VISIBLE_DEVICES-0} && $(nvidia-smi -L 2>/dev/null) == GPU* ]]; }

# need_model SIZE TYPE: prints the path of SmolLM2-SIZE-Instruct as a GGUF file.
need_model() {
  local file=$CACHE/models/SmolLM2-$1-Instruct-$2.gguf
  if [[ ! -e $file ]]; then
    need_venv convert "$ROOT/scripts/requirements-convert.txt"
    "$CACHE/venvs/convert/bin/python" "$ROOT/scripts/fetch_model.py" "$1" "$2" "$file" >&2 || return
  fi
  printf '%s\n' "$file"
}

# need_gsm8k BINARY: GSM8K, fetched as evalbisect does it, and its authors' recorded replies of four models.
# Exports EVALBISECT_DATASETS, where the tests look. Fails if any of it cannot be had.
need_gsm8k() {
  local name=example_model_solutions.jsonl folder=${EVALBISECT_DATASETS:-$CACHE/datasets} address hash
  "$1" dataset gsm8k >&2 && "$1" dataset gsm8k-train >&2 || return
  [[ -e $folder/gsm8k/test.jsonl && -e $folder/gsm8k/train.jsonl ]] || folder=$CACHE/datasets
  export EVALBISECT_DATASETS=$folder
  local file=$folder/gsm8k/$name
  [[ ! -e $file ]] || return 0
  read -r address hash < <(python3 -c 'import json, sys; m = json.load(sys.stdin)["gsm8k"]
print(m["address"], m["sha256"][sys.argv[1]])' "$name" <"$ROOT/datasets/manifest.json")
  curl -fsSL --max-time 300 -o "$file.part" "${EVALBISECT_GSM8K_URL:-$address}/$name" &&
    sha256sum --check --quiet <<<"$hash  $file.part" >&2 && mv "$file.part" "$file"
}

# build TARGET [CMAKE OPTION...]: in build/, or in $BUILD_FOLDER.
build() {
  local target=$1 folder=${BUILD_FOLDER:-$ROOT/build}
  shift
  cmake -S "$ROOT" -B "$folder" -G Ninja -DCMAKE_UNITY_BUILD=ON --log-level=WARNING "$@" >&2
  cmake --build "$folder" --target "$target" --parallel "$(nproc)" >&2
}

# need_binary: builds build/evalbisect, unless EVALBISECT_BINARY names another.
need_binary() {
  [[ -z ${EVALBISECT_BINARY:-} ]] || return 0
  need_packages "${BUILD_PACKAGES[@]}"
  build evalbisect
  export EVALBISECT_BINARY=$ROOT/build/evalbisect
}
