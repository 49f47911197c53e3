#!/usr/bin/env bash
# usage: private_copy.sh LIBRARY FUNCTION NAME OBJECT OBJCOPY CC [FLAG...]
# Makes an object in which one function of an archive has a name of ours, and nothing else is global.
# Linking the whole archive would offer the host a second copy of its own runtime.
set -euo pipefail

"$(dirname "$0")/merge_objects.sh" "$4" "$5" --redefine-sym "$2=$3" --keep-global-symbol="$3" \
    -- "${@:6}" -u "$2" "-l:$1"
