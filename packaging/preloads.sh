#!/usr/bin/env bash
# usage: preloads.sh LIB_FOLDER
# Makes pmcsdk/PLATFORM/libpmcsdk_record.so, and the like for libpmcsdk_heap, for each value that
# glibc's loader gives $PLATFORM. `pmcsdk record` preloads those paths. Each is a link to the library
# where that fits, and elsewhere an empty library, so that a child of another word size starts
# without an error from its loader.
set -euo pipefail
cd "$1"

# usage: fields BYTES VALUE...   Prints each value in so many bytes, in the byte order $order.
fields() {
    local value i byte
    for value in "${@:2}"; do
        for ((i = 0; i < $1; i++)); do
            printf -v byte '\\x%02x' $((value >> 8 * (order == 1 ? i : $1 - 1 - i) & 255))
            printf '%b' "$byte"
        done
    done
}

# usage: segment WORD_BYTES TYPE START BYTES ALIGNMENT   Each is readable and writable.
segment() {
    fields 4 "$2"
    [ "$1" = 4 ] || fields 4 6
    fields "$1" "$3" "$3" "$3" "$4" "$4"
    [ "$1" = 8 ] || fields 4 6
    fields "$1" "$5"
}

# usage: empty_library WORD_BYTES MACHINE FLAGS
empty_library() {
    local word=$1
    local header=$((40 + 3 * word)) entry=$((8 + 6 * word)) symbol=$((8 + 2 * word))
    local dynamic=$((header + 3 * entry))
    local zeros=$((dynamic + 10 * word)) # serve as the null symbol and the empty string

    printf '\177ELF'
    fields 1 $((word / 4)) "$order" 1 0 0 0 0 0 0 0 0 0 # the class, and version 1
    fields 2 3 "$2"                              # ET_DYN
    fields 4 1
    fields "$word" 0 "$header" 0
    fields 4 "$3"
    fields 2 "$header" "$entry" 3 0 0 0
    segment "$word" 1 0 $((zeros + symbol)) 65536       # PT_LOAD
    segment "$word" 2 "$dynamic" $((10 * word)) "$word" # PT_DYNAMIC
    segment "$word" 0x6474e551 0 0 16                   # PT_GNU_STACK, or stacks become executable
    # DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT and DT_NULL
    fields "$word" 5 "$zeros" 6 "$zeros" 10 1 11 "$symbol" 0 0
    head -c "$symbol" /dev/zero
}

own_machine=$(od -An -tu1 -j18 -N2 libpmcsdk.so.1 | awk '{ print $1 + $2 }') # one of the two is 0
while read -r word order machine flags platforms; do
    for platform in $platforms; do
        mkdir -p "pmcsdk/$platform"
        for name in libpmcsdk libpmcsdk_heap; do
            entry=pmcsdk/$platform/${name}_record.so
            if ((machine == own_machine)); then
                ln -s "../../$name.so.1" "$entry"
            else
                empty_library "$word" "$machine" "$flags" >"$entry"
                chmod 644 "$entry"
            fi
        done
    done
done <<'END'
8 1 62  0          x86_64 haswell xeon_phi
4 1 3   0          i386 i486 i586 i686
8 1 183 0          aarch64
4 1 40  0x05000000 v6l v7l v8l
8 1 21  2          power8 power9 power10 power11
4 2 20  0          ppc603 ppc604 ppc750 ppc7400 ppc7450 ppc970 ppc440 ppce500mc
END
