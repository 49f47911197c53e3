#!/usr/bin/env bash
# usage: program_array.sh NAME PROGRAM SOURCE
# Writes a C file that defines the array NAME, with the bytes of the program, and NAME_bytes.
set -euo pipefail

{
    echo "#include <stddef.h>"
    echo "const unsigned char $1[] = {"
    od -An -v -tu1 "$2" | sed 's/[0-9][0-9]*/&,/g'
    echo "};"
    echo "const size_t $1_bytes = sizeof $1;"
} >"$3"
