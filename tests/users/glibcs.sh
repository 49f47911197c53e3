#!/usr/bin/env bash
# Makes the packages, and runs the README's example and the tool from the tarball on the glibc of
# RHEL 9, on a later one, and on that of Debian 13 with its own libraries. Start it with
# ./dev test-all glibcs.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/users/common.sh
. tests/users/common.sh
# shellcheck source=tools/packages.sh
. tools/packages.sh
# shellcheck source=tools/sysroot.sh
. tools/sysroot.sh
# shellcheck source=tools/ports/fetch.sh
. tools/ports/fetch.sh

fetch_debian_13() {
    local architecture
    architecture=$(dpkg --print-architecture)
    new_apt_state "$1.apt" "$architecture" && sed -i -E '/-security/d; s/ [a-z]+ main$/ trixie main/' "$1.apt/sources.list" &&
        private_apt "$1.apt" "$architecture" apt-get update &&
        unpack_packages "$1.apt" "$architecture" "$1" libunwind8 zlib1g libdw1t64
}

# usage: run_on LOADER FOLDERS
run_on() {
    "$(need_portable_compiler)" -g -O2 samples/first.c -I"$tree/include" -L"$tree/lib" -lpmcsdk -o "$work/first" \
        "-Wl,--dynamic-linker=$1,--disable-new-dtags,-rpath,$tree/lib:$2"
    check_example env PMCSDK_OUTPUT="$work/first.pmclog" "$work/first"
    grep -q '100.0% whole stacks' "$work/report.txt"
    "$1" --library-path "$2" "$tree/bin/pmcsdk" report "$work/first.pmclog" | grep -E 'first\.c:[0-9]+ +main$'
    "$1" --version | sed -n 1p
}

./dev package "$work" >/dev/null
tar --extract --file "$work"/*.tar.gz --directory "$work"
tree=$(echo "$work"/pmcsdk-*/)
for version in $OLDEST_GLIBC 2.39; do
    root=$(need_sysroot "$version")
    run_on "$(echo "$root"/lib64/ld-linux*)" "$root/lib64"
done
root=$ports_cache/debian13
mkdir -p "$ports_cache" && once "$root" fetch_debian_13 "$root"
root=$root/usr/lib/$(gcc -print-multiarch)
run_on "$(echo "$root"/ld-linux*)" "$root"
