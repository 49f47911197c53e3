#!/usr/bin/env bash
# usage: lay_out.sh ARCHIVE FILE...
# Puts each file where its kind belongs in an installed tree, and archives that.
set -euo pipefail

archive=$1
shift
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

for file in "$@"; do
    name=${file##*/} mode=644
    case $name in
    pmcsdk) place=bin/$name mode=755 ;;
    *.h) place=include/pmcsdk/$name ;;
    *.so) place=lib/$name.1 ;;
    *.a) place=lib/$name ;;
    *.pc) place=lib/pkgconfig/$name ;;
    *.cmake) place=lib/cmake/pmcsdk/$name ;;
    *.[137]) place=share/man/man${name##*.}/$name ;;
    *) place=share/doc/pmcsdk/$name ;;
    esac
    install -D -m "$mode" "$file" "$tree/$place"
done

ln -s libpmcsdk.so.1 "$tree/lib/libpmcsdk.so"
ln -s libpmcsdk_http.so.1 "$tree/lib/libpmcsdk_http.so"
for name in open render close; do
    ln -s pmcsdk_render.3 "$tree/share/man/man3/pmcsdk_window_$name.3"
done
for name in stop dump reset last_error; do
    ln -s pmcsdk_start.3 "$tree/share/man/man3/pmcsdk_$name.3"
done
for name in enter leave; do
    ln -s PMC_SCOPE.3 "$tree/share/man/man3/pmcsdk_scope_$name.3"
done
for name in start stop read write size describe close; do
    ln -s pmcsdk_counters_open.3 "$tree/share/man/man3/pmcsdk_counters_$name.3"
done
version=$(sed -n 's/^#define PMCSDK_VERSION "\(.*\)"/\1/p' "$tree/include/pmcsdk/pmcsdk.h")
sed -i "s/@VERSION@/$version/" "$tree"/lib/pkgconfig/* "$tree"/lib/cmake/pmcsdk/*

# Files only: unpacking then leaves the modes of folders that exist, such as /usr/local/bin, alone.
(cd "$tree" && find . ! -type d | sort | tar --create --owner=0 --group=0 --files-from=-) >"$archive"
