// One slow call, opened.

import { factList, html } from "./dom.js";
import { labelLink } from "./labels.js";
import { siteOf, weightOf } from "./sums.js";
import { numberColumn, shareColumn, Table } from "./table.js";
import { amount, count, duration, labelValue, quotient, siteName } from "./words.js";

/** @param {SlowCall} call */
export function offCpuOf({ data }) {
    return Math.max(data.total_ns - data.cpu_ns, 0);
}

/** @param {SlowCall} call */
function partsTable({ data, scope, parts }) {
    /** @type {Table<SlowPart>} */
    const table = new Table({ sortBy: 2, limit: 8 });
    return table.show(
        [
            {
                title: "Child scope",
                kind: "name",
                key: (part) => part.scope.path.slice(scope.path.length + 1) || scope.data.name,
            },
            numberColumn("Calls", (part) => part.calls, count),
            numberColumn("Total", (part) => part.total_ns, duration),
            shareColumn("Of the call", (part) => quotient(part.total_ns, data.total_ns)),
        ],
        parts,
    ).element;
}

/**
 * From the leaf to the root, with the program's own code marked.
 * @param {Stack} stack
 */
export function pathOf({ frames }) {
    const names = [...frames].reverse().flatMap((frame, index) => {
        const title = frame.file
            ? `${frame.func.name}, ${frame.file}:${frame.line}`
            : frame.func.name;
        const name = html(frame.own ? "b" : "span", { title }, frame.func.label);
        return index > 0 ? [" < ", name] : [name];
    });
    return html("div", "path", ...names);
}

/** @param {Stack[]} stacks Of one event. */
function stacksTable(stacks) {
    const whole = weightOf(stacks);
    /** @type {Table<Stack>} */
    const table = new Table({ sortBy: 0, limit: 5, empty: "No sample fell in this call." });
    return table.show(
        [
            shareColumn("Share", (stack) => quotient(stack.weight, whole)),
            numberColumn(
                "Sampled",
                (stack) => stack.weight,
                (weight, { event }) => amount(weight, event.unit),
            ),
            { title: "Line", kind: "text", key: (stack) => siteName(siteOf(stack)) },
            {
                title: "Stack (function < its caller)",
                kind: "name",
                key: ({ frames }) => frames[frames.length - 1].func.name,
                cell: pathOf,
            },
        ],
        stacks,
    ).element;
}

/**
 * @param {SlowCall} call
 * @param {Stack[]} stacks Its own, of the chosen event.
 * @param {(label: LabelChoice) => void} onLabel
 */
export function callDetail(call, stacks, onLabel) {
    const { data, labels, parts } = call;
    /** @type {[string, Content][]} */
    const facts = [
        ["Started", `${data.start_utc} UTC`],
        ["On the CPU", duration(data.cpu_ns)],
        ["Off the CPU", duration(offCpuOf(call))],
        [data.suspended ? "Ended on" : "Thread", `${data.thread} (${data.tid})`],
        ["Process", `${data.process} (${data.pid})`],
    ];
    for (const wait of data.waits) facts.push(["Lock", wait]);
    if (data.lacks_scopes) facts.push(["Missing", "some of its child scopes"]);
    if (data.lacks_stacks) facts.push(["Missing", "some of its samples"]);
    /** @type {[string, Content][]} */
    const links = [...labels].map(([key, value]) => [
        key,
        labelLink({ key, value }, labelValue(value), onLabel),
    ]);
    return html(
        "div",
        "scope call",
        factList(facts),
        links.length > 0 && factList(links),
        parts.length > 0 && partsTable(call),
        html("div", "stacks", stacksTable(stacks)),
    );
}
