// The slow calls: the list of those that were kept, and where all of them spent their time.

import { card, fill, html, segments } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { hotSites } from "./hot_spots.js";
import { callDetail, offCpuOf } from "./slow_call.js";
import { isElapsedTime, isWithin, sumOf, weightOf } from "./sums.js";
import { numberColumn, shareColumn, Table } from "./table.js";
import { processColumn } from "./threads.js";
import { amount, count, digits, duration, percent, plural, quotient, siteName } from "./words.js";

/** @typedef {import("./hot_spots.js").HotSite} HotSite */

/**
 * @param {Scope} scope
 * @param {boolean} isCounted
 */
function slowCountOf({ path, data: { times, slow_calls, slow_threshold_ns } }, isCounted) {
    const share = percent(quotient(slow_calls, times.calls));
    const calls = isCounted
        ? `${count(slow_calls)} of ${plural(times.calls, "call")} (${share})`
        : "calls";
    return html("li", "", html("b", "", path), ` ${calls} over ${duration(slow_threshold_ns)}`);
}

/** @param {Profile} profile */
function wallHint({ data, slowCalls }) {
    const share = quotient(
        sumOf(slowCalls, offCpuOf),
        sumOf(slowCalls, (call) => call.data.total_ns),
    );
    if (share === null || share <= 0.5 || data.events.some(isElapsedTime)) return null;
    const advice = "To see where they waited, add 'wall' to PMCSDK_EVENTS.";
    return html(
        "li",
        "poor",
        `They were off the CPU for ${percent(share)} of their time. ${advice}`,
    );
}

export class SlowCards {
    /** @type {Table<SlowCall>} */
    #calls = new Table({
        limit: 8,
        sortBy: 2,
        detailOf: (call) =>
            callDetail(call, this.#stacksOf(call), (label) => this.#filters.chooseLabel(label)),
        empty: "No call that was kept matches.",
    });
    /** @type {Table<HotSite>} */
    #lines = new Table({ limit: 6, sortBy: 0, empty: "No samples match." });
    #profile;
    #filters;
    #lensFor;
    #named;
    #flames;
    /** @type {SampledEvent | undefined} It has its own choice, since `wall` suits it best. */
    #event;

    /**
     * @param {Profile} profile
     * @param {import("./filters.js").Filters} filters
     * @param {(stacks: Stack[]) => Lens} lensFor
     */
    constructor(profile, filters, lensFor) {
        const { data, scopes, functions } = profile;
        const events = [...data.events].sort((a, b) => +isElapsedTime(b) - +isElapsedTime(a));
        const choice = segments(
            "Event of the slow calls",
            events.map(({ name }) => [name, `Show the samples of ${name}`]),
            (index) => {
                this.#event = events[index];
                this.refresh();
            },
        );
        this.#profile = profile;
        this.#filters = filters;
        this.#lensFor = lensFor;
        this.#event = events[0];
        this.#named = scopes.filter((scope) => scope.data.slow_threshold_ns !== null);
        this.#flames = ["In slow calls", "In ordinary calls"].map(
            (title) => new FlameGraph(title, functions, lensFor([])),
        );

        const counts = html("ul", "counts");
        fill(
            counts,
            ...this.#named.map((scope) => slowCountOf(scope, !data.scopes_uncounted)),
            wallHint(profile),
        );
        const calls = card(
            "Slow calls",
            [events.length > 1 && choice, counts],
            this.#calls.element,
        );
        const lines = card("Slow and ordinary calls by line", [], this.#lines.element);
        const flames = this.#flames.map(({ element }) => element);
        for (const element of [lines, ...flames]) element.dataset.minor = "";
        this.elements = profile.stacks.some(({ slow }) => slow)
            ? [calls, lines, html("div", "pair even", ...flames)]
            : [calls];
    }

    /** @param {SlowCall} call */
    #stacksOf(call) {
        return call.stacks.filter(({ event }) => event === this.#event);
    }

    /** @returns {import("./table.js").Column<SlowCall>[]} */
    #callColumns() {
        return [
            { title: "Scope", kind: "text", key: ({ scope }) => scope.path },
            {
                title: "Started",
                hint: "UTC",
                kind: "number",
                key: ({ data }) => data.start_utc,
                cell: ({ data }) => data.start_utc.split(" ")[1],
            },
            numberColumn("Took", ({ data }) => data.total_ns, duration),
            numberColumn("CPU", ({ data }) => data.cpu_ns, duration),
            shareColumn("Off CPU", (call) => quotient(offCpuOf(call), call.data.total_ns)),
            {
                title: "Mostly at",
                kind: "text",
                key: (call) => {
                    const [top] = hotSites(this.#stacksOf(call));
                    return top ? siteName(top.frame) : null;
                },
            },
            { title: "Thread", kind: "text", key: ({ data }) => data.thread },
            ...processColumn(this.#profile.data, (/** @type {SlowCall} */ { data }) => data),
            {
                title: "Labels",
                kind: "name",
                key: ({ labels }) => [...labels].map((pair) => pair.join("=")).join(" "),
            },
        ];
    }

    /**
     * How many slow and ordinary calls the samples are of. That is not known under a filter, or
     * where one named scope is inside another.
     */
    #callCounts() {
        const named = this.#named;
        const nests = named.some((inner) => named.some((outer) => isWithin(inner.parent, outer)));
        if (nests || this.#filters.isNarrowed || this.#profile.data.scopes_uncounted) return [0, 0];
        const slow = sumOf(named, ({ data }) => data.slow_calls);
        return [slow, Math.max(sumOf(named, ({ data }) => data.times.calls) - slow, 0)];
    }

    /**
     * @param {Stack[][]} sides The slow and the ordinary.
     * @returns {import("./table.js").Column<HotSite>[]}
     */
    #lineColumns(sides) {
        const calls = this.#callCounts();
        const wordOf = (/** @type {number} */ each) =>
            this.#event?.unit === "ns" ? amount(each, "ns") : digits(each);
        const figures = ["Slow", "Ordinary"].flatMap((title, side) => {
            const whole = weightOf(sides[side]);
            const weightIn = (/** @type {HotSite} */ row) =>
                side === 0 ? row.slow : row.weight - row.slow;
            return [
                shareColumn(title, (/** @type {HotSite} */ row) => quotient(weightIn(row), whole)),
                numberColumn(
                    "Per call",
                    (/** @type {HotSite} */ row) => quotient(weightIn(row) || null, calls[side]),
                    wordOf,
                    `The mean of the ${title.toLowerCase()} calls`,
                ),
            ];
        });
        return [
            ...figures,
            {
                title: "Line",
                hint: "The innermost of the program's own code",
                kind: "text",
                key: ({ frame }) => siteName(frame),
            },
            { title: "Function", kind: "name", key: ({ frame }) => frame.func.name },
            { title: "Calling", kind: "name", key: ({ callee }) => callee },
        ];
    }

    refresh() {
        const filters = this.#filters;
        const stacks = filters.fold(
            this.#profile.stacks.filter(
                (stack) =>
                    stack.event === this.#event &&
                    filters.keeps(stack) &&
                    (stack.slow || this.#named.some((named) => isWithin(stack.scope, named))),
            ),
        );
        const sides = [true, false].map((slow) => stacks.filter((stack) => stack.slow === slow));
        const isKept = (
            /** @type {SlowCall} */ { data: { thread, process }, scope, labels, parts },
        ) =>
            [scope, ...parts.map((part) => part.scope)].some((within) =>
                filters.keeps({ thread, process, scope: within, labels }),
            );

        this.#calls.show(this.#callColumns(), this.#profile.slowCalls.filter(isKept));
        this.#lines.show(this.#lineColumns(sides), hotSites(stacks));
        this.#flames.forEach((flame, side) => {
            flame.show(sides[side], this.#lensFor(sides[side]));
        });
    }
}
