#!/usr/bin/env bash
# usage: build_users.sh PREFIX COMPILER
# Builds into an installed tree what installed.sh runs, as a user would. Run it from the checkout's root.
set -euo pipefail
export PKG_CONFIG_PATH=$1/lib/pkgconfig

read -ra shared < <(pkg-config --cflags --libs pmcsdk)
read -ra static < <(pkg-config --cflags --libs --static pmcsdk)
# shellcheck disable=SC2016
"$2" -O2 -g samples/first.c "${shared[@]}" -Wl,-rpath,'$ORIGIN/lib' -o "$1/shared"
"$2" -O2 -g samples/first.c -static "${static[@]}" -o "$1/static"
"$2" -O2 -g -fno-optimize-sibling-calls -pthread tests/ports/unmodified.c -o "$1/unmodified"
cp tests/ports/installed.sh "$1"
