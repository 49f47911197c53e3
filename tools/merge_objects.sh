#!/usr/bin/env bash
# usage: merge_objects.sh OBJECT OBJCOPY OBJCOPY_FLAG... -- CC LINKER_INPUT...
# Links the inputs into one object, and has objcopy make some of its symbols local.
#
# A linker keeps one copy of each section group for the whole program, such as those of i386's
# __x86.get_pc_thunk functions. If it kept a copy whose symbol is local, all other objects would lack
# that symbol. So the groups become ordinary sections. objcopy does that, because gold cannot.
set -euo pipefail

object=$1 objcopy=()
shift
while [ "$1" != -- ]; do
    objcopy+=("$1")
    shift
done

"${@:2}" -r -nostdlib -o "$object"
"${objcopy[@]}" --remove-section=.group "$object"
