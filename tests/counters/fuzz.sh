#!/usr/bin/env bash
# usage: tests/counters/fuzz.sh [SECONDS]
# Fuzzes the parser of events, from the lines of seeds.txt. A finding is left in the current folder.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

(cd "$root" && clang -g -O1 -std=c11 -D_GNU_SOURCE -I. -Iinclude -o "$work/fuzz" \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    tests/counters/fuzz_events.c src/base/*.c \
    src/arch/ppc7450/*.c src/events/*.c src/kern_iface/*.c)
mkdir "$work/corpus"
split --lines=1 "$root/tests/counters/seeds.txt" "$work/corpus/"
# Most of the time would go to searching the tables of other CPUs.
export LIBPFM_DISABLED_PMUS=unc,netburst,core,atom,nhm,wsm,snb,ivb,hsw,bdw,skx,clx,icl,icx,spr,kn,k8,fam10,fam15
LIBPFM_ENCODE_INACTIVE=1 "$work/fuzz" -max_len=600 -max_total_time="${1:-60}" "$work/corpus"
