#!/usr/bin/env bash
# Runs every linter, also after one has failed. Start it with ./dev lint.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=tools/packages.sh
. tools/packages.sh

type buildifier ruff biome >/dev/null 2>&1 ||
    PATH=$PATH:$(need_from_conda linters buildifier ruff biome=2.4)/bin
tracy=$(need_tracy)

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
check '^(bench|tools)/.*\.py$' mypy --strict --explicit-package-bases --cache-dir=/dev/null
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
# The analyzer would spend minutes inside GoogleTest's macros.
tidy .cc '--checks=-clang-analyzer-*' "--extra-arg=-isystem$tracy/include/tracy"

for port in "${foreign[@]}"; do
    echo "lint: clang-tidy on $port"
    triple=$(grep -A2 "\"${port##*/}\": struct" src/arch/ports.bzl | sed -n 's/.*triple = "\(.*\)",/\1/p')
    for file in "$port"/*.c; do
        clang-tidy --quiet "$file" -- "--target=$triple" -std=c11 -D_GNU_SOURCE -I. -Iinclude \
            -isystem "/usr/$triple/include" 2> >(grep -v 'warnings\? generated' >&2) || status=1
    done
done
exit $status
