#!/usr/bin/env bash
# usage: static_parts.sh ARCHIVE LOADER_OBJECT FOLDER OBJCOPY NM AR CC [FLAG...]
# Makes what `pkg-config --static` adds to a link, from libpmcsdk.a and src/static/loader.c.
#
# A static program has no next definition of read(), so the linker's --wrap takes its place. The same
# flags are used for programs whose libc is shared, so the linker chooses between .a and .so:
#   libstatic_pmcsdk.a   with -static: the library with its wrappers renamed, and private copies of
#                        libunwind and zlib. libc comes at once, so libpmcsdk.a is never needed.
#   libunwrap_pmcsdk.so  otherwise: jumps that undo --wrap.
# Their counterparts are empty.
set -euo pipefail
export LC_ALL=C

archive=$1 loader=$2 folder=$3 objcopy=$4 nm=$5 ar=$6 cc=("${@:7}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

globals() {
    "$nm" --quiet --extern-only --defined-only --format=posix "$1" | awk 'NF > 1 { print $1 }' | sort -u
}

"${cc[@]}" -r -nostdlib -o "$work/library.o" -Wl,--whole-archive "$archive"
globals "$work/library.o" >"$work/ours"
libc=$("${cc[@]}" -r -nostdlib -o "$work/nothing.o" -l:libc.a -Wl,--trace | grep -om1 '^[^(]*/libc\.a')
# glibc's fork() calls _Fork(). The other two would bring its loader into the program.
globals "$libc" | comm -12 - "$work/ours" | grep -vE '^(_Fork|dlclose|initgroups)$' >"$work/wrapped"

{
    sed 's/.*/& __wrap_&/' "$work/wrapped"
    grep -vxFf "$work/wrapped" "$work/ours" | grep -v '^pmcsdk_' | sed 's/.*/& unused_&/'
    printf '%s pmcsdk_static_%s\n' {dlopen,dlsym,dlvsym,dladdr,dlerror,_r_debug,_dl_debug_addr}{,}
} >"$work/renamed"
"$objcopy" --redefine-syms="$work/renamed" "$work/library.o"

{
    sed 's/.*/void __real_&(void);/' "$work/wrapped"
    echo 'const struct { const char *name; void (*function)(void); } pmcsdk_static_libc[] = {'
    sed 's/.*/{"&", __real_&},/' "$work/wrapped"
    echo '{0, 0}};'
} >"$work/table.c"
"$(dirname "$0")/../tools/merge_objects.sh" "$work/wrapping.o" \
    "$objcopy" --wildcard --localize-symbol='pmcsdk_static_*' \
    --keep-global-symbol={'pmcsdk_*','__wrap_*','DW.ref.*'} \
    -- "${cc[@]}" -fPIC "$work/library.o" "$loader" "$work/table.c" \
    -Wl,--start-group -l:libunwind-generic.a -l:libunwind.a -l:liblzma.a -l:libz.a -Wl,--end-group

words='long a, long b, long c, long d, long e, long f, long g' hidden='__attribute__((visibility("hidden")))'
sed "s/.*/long __real_&($words); $hidden long __wrap_&($words) { return __real_&(${words//long /}); }/" \
    "$work/wrapped" |
    "${cc[@]}" -O2 -fPIC -c -o "$work/unwrapping.o" -xc -

sed 's/^/--wrap=/; $a--eh-frame-hdr' "$work/wrapped" >"$folder/static.flags"
for part in wrapping unwrapping; do # in archives, so that the flags may come twice
    rm -f "$folder/$part.a" && "$ar" rcsD "$folder/$part.a" "$work/$part.o"
done
echo 'GROUP(wrapping.a -lc -lgcc)' >"$folder/libstatic_pmcsdk.a"
echo 'EXTERN(__wrap_read) INPUT(unwrapping.a)' >"$folder/libunwrap_pmcsdk.so"
echo '/* Nothing is needed in this kind of link. */' | tee "$folder/libstatic_pmcsdk.so" >"$folder/libunwrap_pmcsdk.a"
