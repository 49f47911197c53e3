#!/usr/bin/env bash
# Runs every linter, also after one has failed. Start it with ./dev lint.
set -euo pipefail
cd "$(dirname "$0")/.."

has_linters() {
    type buildifier ruff biome >/dev/null 2>&1
}

# Debian 12 has none of these.
if ! has_linters; then
    linters=${XDG_CACHE_HOME:-$HOME/.cache}/pmcsdk/linters
    PATH=$PATH:$linters/bin
    if ! has_linters; then
        if ! command -v micromamba >/dev/null; then
            echo "Put buildifier, ruff and biome on PATH, or micromamba to install them with." >&2
            exit 1
        fi
        echo "Installing buildifier, ruff and biome from conda-forge into $linters" >&2
        micromamba create --quiet --yes --prefix "$linters" --channel conda-forge \
            buildifier ruff biome=2.4
    fi
fi

status=0

# usage: check PATTERN COMMAND...   Runs the command on the files whose paths match.
check() {
    echo "lint: ${*:2}"
    git ls-files --cached --others --exclude-standard | grep -E "$1" | xargs "${@:2}" || status=1
}

"${BAZEL:-bazel}" aquery --noshow_progress --output=jsonproto 'mnemonic(CppCompile, //...)' |
    python3 tools/compile_commands.py "$PWD" >compile_commands.json

check '\.(c|cc|h)$' clang-format --dry-run --Werror
check '(BUILD|WORKSPACE|\.bazel|\.bzl)$' buildifier --mode=check --lint=warn
check '(\.sh|^dev|^\.ci/run)$' shellcheck --external-sources
check '\.py$' ruff check --no-cache
check '\.py$' ruff format --no-cache --check
check '^tools/.*\.py$' mypy --strict --cache-dir=/dev/null
check '(\.js|\.css|biome\.json|jsconfig\.json)$' biome check --error-on-warnings
check 'jsconfig\.json$' -n 1 tsc --project

mapfile -t foreign < <(dirname src/arch/*/testing.sh)

# One file at a time, because the analyzer carries state over from one to the next.
tidy() {
    echo "lint: clang-tidy on $1 files"
    git ls-files --cached --others --exclude-standard "*$1" "${foreign[@]/#/:!}" |
        xargs -P "$(nproc)" -n 1 clang-tidy --quiet "${@:2}" 2> >(grep -v 'warnings\? generated' >&2) ||
        status=1
}

tidy .c
tidy .cc '--checks=-clang-analyzer-*' # which would spend minutes inside GoogleTest's macros

for port in "${foreign[@]}"; do
    echo "lint: clang-tidy on $port"
    triple=$(grep -A2 "\"${port##*/}\": struct" src/arch/ports.bzl | sed -n 's/.*triple = "\(.*\)",/\1/p')
    for file in "$port"/*.c; do
        clang-tidy --quiet "$file" -- "--target=$triple" -std=c11 -D_GNU_SOURCE -I. -Iinclude \
            -isystem "/usr/$triple/include" 2> >(grep -v 'warnings\? generated' >&2) || status=1
    done
done
exit $status
