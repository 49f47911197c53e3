"""Which tests run in which builds. gtest() turns this into tags, by which .bazelrc selects.

A test that is not named here runs in the plain build, with clang, under AddressSanitizer and on i386.
"""

SUITES = {
    # They use this machine's own compilers and programs, so they are not built for a port.
    "build_machine": [
        "tests:adoption_test",
        "tests:install_test",
        "tests:record_test",
        "tests:static_test",
        "tests/demo:demo_test",
        "tests/fleet:clients_test",
        "tests/heap:linking_test",
        "tests/html:browser_test",
        "tests/symbols:reading_test",
    ],
    # They need no more of a kernel than qemu-user has. On the ports that it runs, what needs more
    # is tested in a guest: see tools/ports/test.sh.
    "emulated": [
        "tests:base_test",
        "tests:counter_policy_test",
        "tests:export_test",
        "tests:layout_test",
        "tests:lock_free_test",
        "tests:scope_harvest_test",
        "tests:signal_safety_test",
        "tests/clock:model_test",
        "tests/counters:ring_test",
        "tests/fleet:metrics_test",
        "tests/heap:sampling_test",
        "tests/html:html_test",
        "tests/incidents:rules_test",
        "tests/log:diff_test",
        "tests/log:format_test",
        "tests/model:properties_test",
        "tests/slow:keeping_test",
        "tests/wall:ledger_test",
    ],
    # The port without a guest runs these under qemu-user too.
    "guestless": [
        "tests:scope_test",
        "tests:unwind_test",
    ],
    # They take long for the code that only they reach. CI does not sanitize them; ./dev test-all does.
    "long": [
        "tests:hazards_test",
        "tests:lock_free_test",
        "tests:pace_test",
        "tests:sampling_test",
        "tests:tick_only_test",
        "tests/demo:demo_test",
        "tests/log:appending_test",
        "tests/old_libunwind:loaded_test",
        "tests/wall:wall_test",
    ],
    # They replace the allocator, check the library's symbols, link it into programs that have no
    # sanitizer, or test JavaScript. Under a sanitizer a fork also closes the endpoint for a moment.
    "unsanitized": [
        "tests:adoption_test",
        "tests:fault_test",
        "tests:install_test",
        "tests:record_test",
        "tests:static_test",
        "tests:signal_safety_test",
        "tests/fleet:clients_test",
        "tests/fleet:tree_test",
        "tests/heap:linking_test",
        "tests/html:browser_test",
        "tests/symbols:reading_test",
    ],
}

def suites_of(label):
    return [suite for suite, labels in SUITES.items() if label in labels]
