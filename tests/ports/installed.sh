#!/bin/sh
# usage: [EVENTS="cpu heap ..."] installed.sh
# Uses an installed tree, which is in this script's folder with the programs of build_users.sh. It needs
# only a shell, as a guest has no more. PORT_EMULATOR, if it is set, runs the port's programs.
set -eu
cd "${0%/*}"
run=${PORT_EMULATOR:-}

# usage: has FILE PATTERN
has() {
    while IFS= read -r line; do
        # shellcheck disable=SC2254
        case $line in $2) return ;; esac
    done <"$1"
    while IFS= read -r line; do echo "$line"; done <"$1"
    echo "$1 has no line like $2"
    exit 1
}

for program in shared static; do
    PMCSDK_OUTPUT=$program.folded $run ./$program 2>$program.txt
    has $program.txt 'count *300 *main'
    has $program.folded '[!\[]*;main [0-9]*'
done

$run bin/pmcsdk record -e cpu,wall,heap,mutex -o run.pmclog -- ${run:+"$run"} ./unmodified
for event in ${EVENTS:-cpu wall heap mutex}; do
    $run bin/pmcsdk report -e "$event" -o "$event.folded" run.pmclog
    case $event in
    cpu) has cpu.folded '[!\[]*;main;compute [0-9]*' ;;
    heap) has heap.folded '[!\[]*;main;hoard [0-9]*' ;;
    *) has "$event.folded" '[!\[]*;main;nap_with_lock;*' ;;
    esac
done
echo "The installed tree works, with ${EVENTS:-all events}"
