#!/usr/bin/env bash
# usage: run.sh log|events SECONDS FINDINGS
# Runs a fuzzer that is built already, from the root. A finding is left in the folder FINDINGS.
set -euo pipefail

corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT

if [ "$1" = log ]; then
    longest=12000
    cp tests/log/*.pmclog "$corpus"
else
    longest=600
    split --lines=1 tests/counters/seeds.txt "$corpus/"
    # Most of the time would go to searching the tables of other CPUs.
    export LIBPFM_DISABLED_PMUS=unc,netburst,core,atom,nhm,wsm,snb,ivb,hsw,bdw,skx,clx,icl,icx,spr,kn,k8,fam10,fam15
    export LIBPFM_ENCODE_INACTIVE=1
fi
"bazel-bin/tests/fuzz/$1" -max_len=$longest -max_total_time="$2" -timeout=10 -artifact_prefix="$3/" "$corpus"
