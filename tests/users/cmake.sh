#!/usr/bin/env bash
# usage: cmake.sh PREFIX
# Builds the README's example on every target that FetchContent gives, and holds the libraries'
# symbols against those of the installed tree. Start it with ./dev test-all cmake.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/users/common.sh
. tests/users/common.sh

make_repository
from_manual CMakeLists.txt
kinds="static fully_static http http_static heap heap_static"
cat >>"$work/user/CMakeLists.txt" <<END
foreach(kind $kinds)
  add_executable(\${kind} first.c)
  target_link_libraries(\${kind} pmcsdk::\${kind})
endforeach()
target_link_options(fully_static PRIVATE -static)
END
cmake -S "$work/user" -B "$work/build" --log-level=WARNING
cmake --build "$work/build" --parallel "$(nproc)" >"$work/log" 2>&1 || { tail -n 30 "$work/log" && false; }

for kind in first $kinds; do
    case $kind in
    http*) setting=PMCSDK_LISTEN=0 ;;
    heap*) setting=PMCSDK_EVENTS=cpu,heap ;;
    *) setting=PMCSDK_EVENTS=cpu ;;
    esac
    check_example env $setting "$work/build/$kind"
done

symbols() {
    nm --extern-only --defined-only --format=posix "$@" | awk 'NF > 1 { print $1, $2 }' | sort
}
built=$work/build/_deps/pmcsdk-build
for name in pmcsdk pmcsdk_http; do
    diff <(symbols -D "$built/lib$name.so.1") <(symbols -D "$1/lib/lib$name.so.1")
    diff <(symbols "$built/lib${name}_static.a") <(symbols "$1/lib/lib$name.a")
done
diff <(symbols "$built/libpmcsdk_heap.a") <(symbols "$1/lib/libpmcsdk_heap.a")
echo "CMake built and ran the example, with the same symbols"
