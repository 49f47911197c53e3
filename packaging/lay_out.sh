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
    lib*_pmcsdk.* | *.flags | *wrapping.a) place=lib/pmcsdk/$name ;;
    *.so) place=lib/$name.1 ;;
    *.a) place=lib/$name ;;
    *.pc) place=lib/pkgconfig/$name ;;
    *.cmake) place=lib/cmake/pmcsdk/$name ;;
    *.[137]) place=share/man/man${name##*.}/$name ;;
    *) place=share/doc/pmcsdk/$name ;;
    esac
    install -D -m "$mode" "$file" "$tree/$place"
done

# libpmcsdk_heap.so.1 gets no such link, so that -lpmcsdk_heap takes the archive.
ln -s libpmcsdk.so.1 "$tree/lib/libpmcsdk.so"
ln -s libpmcsdk_http.so.1 "$tree/lib/libpmcsdk_http.so"
"$(dirname "$0")/preloads.sh" "$tree/lib"
# A page is found under each of the names that its NAME section lists.
for page in "$tree"/share/man/man3/*; do
    sed -n '/^\.SH NAME/,/\\-/p' "$page" | sed '1d; s/\\-.*//' | grep -oE '\w+' | while read -r name; do
        [ -e "${page%/*}/$name.3" ] || ln -s "${page##*/}" "${page%/*}/$name.3"
    done
done
version=$(sed -n 's/^#define PMCSDK_VERSION "\(.*\)"/\1/p' "$tree/include/pmcsdk/pmcsdk.h")
sed -i "s/@VERSION@/$version/" "$tree"/lib/pkgconfig/* "$tree"/lib/cmake/pmcsdk/*

# Files only: unpacking then leaves the modes of folders that exist, such as /usr/local/bin, alone.
(cd "$tree" && find . ! -type d | sort | tar --create --owner=0 --group=0 --files-from=-) >"$archive"
