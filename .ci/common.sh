# What the scripts in this folder share. Source it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export THRONG_CI_CACHE=${THRONG_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/throng-ci}
cache=$THRONG_CI_CACHE
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
export CARGO_INCREMENTAL=${CARGO_INCREMENTAL:-0} CARGO_PROFILE_DEV_DEBUG=0 PYTHONDONTWRITEBYTECODE=1

# All features but those that need the renderer, which `viewer` lints as it builds them.
headless_features=throng-benches/peers,throng-benches/avian,throng-sensors/avian2d,throng-sensors/avian3d
headless_features+=,throng-sensors/reflect,throng/diagnostics,throng/file_watcher,throng/trace

# Installs the Debian packages that are missing.
debian_packages() {
    dpkg -s "$@" &>/dev/null && return
    local as_root=()
    [[ $(id -u) == 0 ]] || as_root=(sudo)
    # Scripts run side by side, and apt does not wait for itself.
    mkdir -p "$cache"
    flock "$cache/apt.lock" "${as_root[@]}" apt-get update -qq
    flock "$cache/apt.lock" "${as_root[@]}" apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# Makes $cache/NAME from conda-forge, unless it was made from the same packages.
conda_env() {
    local prefix=$cache/$1
    shift
    [[ $(cat "$prefix/.made-from" 2>/dev/null) == "$*" ]] && return
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "$@"
    echo "$*" >"$prefix/.made-from"
}

# Makes $cache/wasm.
install_rust_for_wasm() {
    local rust=1.96.0
    conda_env wasm "rust=$rust" "rust-std-wasm32-unknown-unknown=$rust"
}

fail() {
    echo "error: $*" >&2
    exit 1
}

# Runs a `cargo test` command that ends in `-- FILTER...`. Cargo passes when a filter selects
# nothing, as after a test is renamed or ignored. This fails unless each filter ran a test.
test_by_name() {
    local word filters=() has_separator=false
    for word; do
        if [[ $word == -- ]]; then
            has_separator=true
        elif $has_separator && [[ $word != -* ]]; then
            filters+=("$word")
        fi
    done

    local output status=0
    output=$("$@" --format pretty --color never) || status=$?
    grep -v -e '^test .* \.\.\. ok$' -e '^$' <<<"$output" || true
    [[ $status == 0 ]] || exit "$status"

    local passed filter
    passed=$(sed -n 's/^test \(.*\) \.\.\. ok$/\1/p' <<<"$output")
    [[ -n $passed ]] || fail "no test was run by: $*"
    for filter in "${filters[@]}"; do
        grep -qF -- "$filter" <<<"$passed" || fail "the filter \`$filter\` ran no test"
    done
}
