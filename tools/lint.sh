#!/usr/bin/env bash
# Runs every linter, also after one has failed. Start it with ./dev lint.
# With --quick, clang's analyzer follows fewer paths, and clang-tidy reads the tests in batches.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=tools/packages.sh
. tools/packages.sh
# shellcheck source=tools/ports/fetch.sh
. tools/ports/fetch.sh

type buildifier ruff biome >/dev/null 2>&1 ||
    PATH=$PATH:$(need_from_conda linters buildifier ruff biome=2.4)/bin
tracy=$(need_tracy)

status=0 quick=false
case ${1:-} in
"") ;;
--quick) quick=true ;;
*)
    echo "./dev lint takes --quick or nothing, not '$1'." >&2
    exit 2
    ;;
esac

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

files() {
    git ls-files --cached --others --exclude-standard "$1" "${foreign[@]/#/:!}"
}

# Takes the files on stdin, one at a time, because the analyzer carries state over to the next.
tidy() {
    xargs -P "$(nproc)" -I{} clang-tidy --quiet {} "$@" 2> >(grep -v 'warnings\? generated' >&2)
}

# Nearly all of a test's time goes to GoogleTest's headers, so a batch takes little longer than one.
# Each file's unnamed namespace gets a name. Prints the batches.
batch() {
    local file number=0
    while read -r file; do
        mkdir -p "$batches/${file%/*}"
        sed "s/^namespace$/inline namespace file_$((++number))/" "$file" >"$batches/$file"
        echo "#include \"$batches/$file\" // NOLINT" >>"$batches/tests/batch_$((number % $(nproc))).cc"
    done
    ls "$batches"/tests/batch_*.cc
}

echo "lint: clang-tidy on C"
paths=()
! $quick || paths=(--extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=5000})
files '*.c' | grep -v ^tools/ports/musl/ | tidy "${paths[@]}" || status=1
git ls-files 'tools/ports/musl/*.c' | tidy -- -std=c11 -D_GNU_SOURCE -nostdlibinc \
    -isystem "/usr/include/$(uname -m)-linux-musl" || status=1

echo "lint: clang-tidy on C++"
cxx='--checks=-clang-analyzer-*' # which would spend minutes inside GoogleTest's macros
apart='^bench/|/(exceptions|coroutines|operators|self_contained|standard_locks)\.cc$' # which cannot share a batch
if $quick; then
    batches=$(mktemp -d)
    trap 'rm -rf "$batches"' EXIT
    mkdir "$batches/tests" && cp --parents .clang-tidy tests/.clang-tidy "$batches"
    files 'tests/*.cc' | grep -vE "$apart" | batch | tidy "$cxx" "--header-filter=^$batches/" -- \
        -std=c++17 -I. -Iinclude || status=1
fi
files '*.cc' | if $quick; then grep -E "$apart"; else cat; fi |
    tidy "$cxx" "--extra-arg=-isystem$tracy/include/tracy" || status=1

for port in "${foreign[@]}"; do
    echo "lint: clang-tidy on $port"
    triple=$(port_field "${port##*/}" triple)
    for file in "$port"/*.c; do
        clang-tidy --quiet "$file" -- "--target=$triple" -std=c11 -D_GNU_SOURCE -I. -Iinclude \
            -isystem "/usr/$triple/include" 2> >(grep -v 'warnings\? generated' >&2) || status=1
    done
done
exit $status
