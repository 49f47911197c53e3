# shellcheck shell=bash
# Runs steps, also after one has failed, and counts their test cases. A step that has none of its
# own counts as one.

passed=0 failed=0 skipped=0 times=""

note_time() {
    times+=$(printf '%5d s  %-6s  %s' $((SECONDS - $1)) "$2" "${*:3}")$'\n'
}

step() {
    local start=$SECONDS
    echo "==== $*"
    if "$@"; then
        passed=$((passed + 1))
        note_time $start ok "$@"
    else
        failed=$((failed + 1))
        note_time $start FAILED "$@"
        return 1
    fi
}

test_logs() {
    find bazel-testlogs/ -name test.log "$@" 2>/dev/null
}

count_cases() {
    test_logs -exec cat {} + | grep -cE "^\[ +$1 +\] .* ms\)$"
}

# usage: suite FLAG...   As for ./dev test.
suite() {
    local start=$SECONDS verdict=ok failures
    echo "==== ./dev test $*"
    test_logs -delete
    ./dev test --config=ci --keep_going --nocache_test_results "$@" || verdict=FAILED
    failures=$(count_cases FAILED)
    passed=$((passed + $(count_cases OK)))
    skipped=$((skipped + $(count_cases SKIPPED)))
    # A build error or a crash fails no case by name.
    [ $verdict = ok ] || failed=$((failed + (failures == 0 ? 1 : failures)))
    test_logs -exec grep -hA1 ': Skipped$' {} + | grep -vE 'Skipped$|^--' | sort | uniq -c |
        sed 's/^/skipped:/'
    note_time $start $verdict ./dev test "$@"
}

sum_up() {
    printf '====\n%s' "$times"
    echo "$skipped cases were skipped, for the reasons above"
    echo "$passed passed, $failed failed"
    [ "$failed" = 0 ]
}
