#!/usr/bin/env bash
# The checks that CI has no time for. Start it with ./dev test-all.
# shellcheck disable=SC2317 # the steps are called by name
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
# shellcheck source=tools/steps.sh
. tools/steps.sh

all="lint clang asan tsan faults hosts libunwind bazel cmake glibcs musl soak ports"

run_lint() { step ./dev lint; }
run_clang() { suite --config=clang; }
run_asan() { suite --config=asan; }
run_tsan() { suite --config=tsan; }
run_faults() { suite --test_env=FAULTS=sites --test_tag_filters=faults; }
run_hosts() { step ./dev test-hosts; }
run_libunwind() { step tests/old_libunwind/run.sh; }
run_bazel() { step ./dev test-bazel 4 && step ./dev test-bazel 7 && step ./dev test-bazel 8; }
run_cmake() {
    local prefix
    prefix=$(mktemp -d)
    step ./dev install "$prefix" && step tests/users/cmake.sh "$prefix"
    rm -rf "$prefix"
}
run_glibcs() { step tests/users/glibcs.sh; }
run_musl() {
    local prefix
    prefix=$(mktemp -d)
    suite --libc=musl
    step ./dev install --libc=musl "$prefix" && step tests/ports/build_users.sh "$prefix" musl-gcc &&
        step env EVENTS="cpu wall heap" "$prefix/installed.sh"
    rm -rf "$prefix"
}
run_soak() { step ./dev soak 0.5; }
run_ports() { step ./dev test-ports --config=ci; }

for name in "$@"; do
    if [[ " $all " != *" $name "* ]]; then
        echo "There is no step '$name'; choose from ${all// /, }." >&2
        exit 2
    fi
done
names=("$@")
[ $# != 0 ] || read -ra names <<<"$all"
for name in "${names[@]}"; do
    "run_$name"
done
sum_up
