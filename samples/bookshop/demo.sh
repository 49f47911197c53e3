#!/usr/bin/env bash
# Starts the bookshop, loads it, asks it for a report with a signal, and prints that.
set -euo pipefail

seconds=${1:-5}
folder=$(mktemp -d)
server=
trap '[ -z "$server" ] || { kill "$server" && wait "$server"; } || true; rm -rf "$folder"' EXIT

wait_for() {
    for _ in $(seq 600); do
        [ ! -s "$1" ] || return 0
        kill -0 "$server"
        sleep 0.05
    done
    echo "the server did not write $1" >&2
    return 1
}

export PMCSDK_HZ=${PMCSDK_HZ:-499}
export PMCSDK_EVENTS=${PMCSDK_EVENTS:-cpu,wall,mutex}
export PMCSDK_SLOW=${PMCSDK_SLOW-request>30ms}
# Each scope's IPC and cache miss rate. With '?', a machine that has no such counters goes without.
export PMCSDK_SCOPE_COUNTERS=${PMCSDK_SCOPE_COUNTERS-cycles?,instructions?,cache-references?,cache-misses?}

PMCSDK_OUTPUT=$folder/report.txt samples/bookshop_server >"$folder/port" &
server=$!
wait_for "$folder/port"
port=$(<"$folder/port")

echo "The bookshop is at http://127.0.0.1:$port. Loading it for $seconds s..."
samples/bookshop_load "$port" "$seconds" 1500 # enough for some slow ones, however busy the machine
printf '\n$ kill -USR2 %s\n\n' "$server"
kill -USR2 "$server"
wait_for "$folder/report.txt"
cat "$folder/report.txt"
