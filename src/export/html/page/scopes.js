// The scope tree, with each scope's times, latencies, counters and samples.

import { counterColumns, countsPerCall, ratioColumns } from "./counters.js";
import { button, card, factList, fill, html } from "./dom.js";
import { axisFor, histogram, sparkline } from "./histogram.js";
import { functionLink } from "./hot_spots.js";
import { entryOf, leafOf, ranked, sumOf, weightOf } from "./sums.js";
import { numberColumn, shareColumn, Table } from "./table.js";
import { processColumn } from "./threads.js";
import { count, duration, plural, quotient } from "./words.js";

/**
 * The weight of each function's own samples, in each scope and its children.
 * @param {Stack[]} stacks
 */
function heatOf(stacks) {
    /** @type {Map<Scope, {weight: number, top: Func, weights: Map<Func, number>}>} */
    const heats = new Map();
    for (const { key, items } of ranked(stacks, (stack) => stack.scope)) {
        for (const { key: func, weight } of ranked(items, (stack) => leafOf(stack).func)) {
            for (let /** @type {Scope | null} */ scope = key; scope; scope = scope.parent) {
                const heat = entryOf(heats, scope, () => ({
                    weight: 0,
                    top: func,
                    weights: new Map(),
                }));
                const sum = (heat.weights.get(func) ?? 0) + weight;
                if (sum > (heat.weights.get(heat.top) ?? 0)) heat.top = func;
                heat.weights.set(func, sum);
                heat.weight += weight;
            }
        }
    }
    return heats;
}

/**
 * @template Row
 * @param {(row: Row) => Times | null} timesOf
 * @returns {import("./table.js").Column<Row>[]}
 */
function timeColumns(timesOf) {
    /** @param {(times: Times) => number} pick */
    const ofFinished = (pick) => (/** @type {Row} */ row) => {
        const times = timesOf(row);
        return times?.total_ns ? pick(times) : null;
    };
    return [
        numberColumn(
            "Calls",
            (/** @type {Row} */ row) => timesOf(row)?.calls ?? null,
            count,
            "Finished calls",
        ),
        numberColumn(
            "Total",
            ofFinished((times) => times.total_ns),
            duration,
            "Time that passed, with its children",
        ),
        numberColumn(
            "Self",
            ofFinished((times) => times.self_ns),
            duration,
            "Time that passed, without its children",
        ),
        numberColumn(
            "CPU",
            ofFinished((times) => times.cpu_ns),
            duration,
            "Time on a CPU, with its children",
        ),
    ];
}

export class ScopesCard {
    /** @type {Table<Scope>} */
    #table = new Table({
        limit: 25,
        sortBy: 2,
        childrenOf: (scope) => scope.children.filter((child) => this.#isShown(child)),
        detailOf: (scope) => this.#detail(scope),
        empty: "These threads ran no scope.",
    });
    #note = html("span", "note");
    element = card("Scopes", [this.#note], this.#table.element);
    #heats = heatOf([]);
    #profile;
    #filters;
    #links;

    /**
     * @param {Profile} profile
     * @param {import("./filters.js").Filters} filters
     * @param {{onFunction: (func: Func) => void, onScope: (scope: Scope) => void}} links
     */
    constructor(profile, filters, links) {
        this.#profile = profile;
        this.#filters = filters;
        this.#links = links;
    }

    /**
     * @param {Scope} scope
     * @returns {boolean}
     */
    #isShown(scope) {
        return (
            !this.#filters.choosesThreads ||
            this.#heats.has(scope) ||
            scope.data.shares.some((share) => this.#filters.keepsOwner(share)) ||
            scope.children.some((child) => this.#isShown(child))
        );
    }

    /** @param {Scope} scope */
    #timesOf({ data }) {
        if (this.#profile.data.scopes_uncounted) return null;
        if (!this.#filters.choosesThreads) return data.times;
        const kept = data.shares.filter((share) => this.#filters.keepsOwner(share));
        const sum = (/** @type {keyof Times} */ key) => sumOf(kept, ({ times }) => times[key]);
        return kept.length === 0
            ? null
            : {
                  calls: sum("calls"),
                  total_ns: sum("total_ns"),
                  self_ns: sum("self_ns"),
                  cpu_ns: sum("cpu_ns"),
              };
    }

    /**
     * Latencies and counters are kept for all threads together, so they say nothing of one thread
     * unless it alone ran the scope.
     * @param {Scope} scope
     */
    #wholeOf(scope) {
        return this.#timesOf(scope)?.calls === scope.data.times.calls ? scope.data : null;
    }

    /** @returns {import("./table.js").Column<Scope>[]} */
    #latencyColumns() {
        const latencyOf = (/** @type {Scope} */ scope) => this.#wholeOf(scope)?.latency ?? null;
        const axis = axisFor(this.#profile.scopes.flatMap(({ data }) => data.latency ?? []));
        const range = `${duration(10 ** axis.low)} to ${duration(10 ** axis.high)}`;
        return [
            numberColumn("p50", (scope) => latencyOf(scope)?.p50_ns ?? null, duration),
            numberColumn("p90", (scope) => latencyOf(scope)?.p90_ns ?? null, duration),
            numberColumn("p99", (scope) => latencyOf(scope)?.p99_ns ?? null, duration),
            numberColumn("Max", (scope) => this.#wholeOf(scope)?.max_ns ?? null, duration),
            {
                title: axis.high > 0 ? range.replace(/\.0+ /g, " ") : "Latency",
                hint: "Calls by latency, on one logarithmic axis",
                kind: "chart",
                key: (scope) => latencyOf(scope)?.p50_ns ?? null,
                cell: (scope) => {
                    const latency = latencyOf(scope);
                    return latency && sparkline(latency, axis);
                },
            },
        ];
    }

    /**
     * @param {number} whole
     * @returns {import("./table.js").Column<Scope>[]}
     */
    #sampleColumns(whole) {
        const heats = this.#heats;
        return [
            shareColumn(
                "Samples",
                (scope) => quotient(heats.get(scope)?.weight ?? 0, whole),
                "In it and its children",
            ),
            {
                title: "Top function",
                kind: "text",
                key: (scope) => heats.get(scope)?.top.name ?? null,
                cell: (scope) => {
                    const heat = heats.get(scope);
                    return heat ? functionLink(heat.top, this.#links.onFunction) : null;
                },
            },
        ];
    }

    /** @param {Scope} scope */
    #detail(scope) {
        const whole = this.#wholeOf(scope);
        const times = this.#timesOf(scope);
        const { shares, abandoned } = scope.data;
        /** @type {Fact[]} */
        const facts = [];
        if (times?.calls) facts.push(["Mean", duration(times.total_ns / times.calls)]);
        if (abandoned > 0) facts.push(["Abandoned calls", count(abandoned)]);
        if (whole)
            facts.push(...countsPerCall(this.#profile.data, whole.readings, whole.times.calls));

        /** @type {Table<ScopeData["shares"][0]>} */
        const byThread = new Table({
            sortBy: this.#profile.data.by_process.length > 1 ? 3 : 2,
            limit: 5,
        });
        byThread.show(
            [
                { title: "Thread", kind: "name", key: (share) => share.thread },
                ...processColumn(this.#profile.data, (/** @type {Owner} */ share) => share),
                ...timeColumns((/** @type {{times: Times}} */ share) => share.times),
            ],
            shares,
        );
        const show = button("Show its samples", "", () => this.#links.onScope(scope));
        return html(
            "div",
            "scope",
            whole?.latency ? histogram(whole.latency) : null,
            html("div", "", factList(facts), this.#heats.has(scope) && show),
            times !== null && shares.length > 0 && byThread.element,
        );
    }

    #caveat() {
        const { scopes, scopes_uncounted } = this.#profile.data;
        const abandoned = sumOf(scopes, (scope) => scope.abandoned);
        if (scopes_uncounted)
            return "The profile's filter kept their samples, but not their calls.";
        if (this.#filters.span) return "These are of the whole time, and not of the chosen span.";
        if (this.#filters.choosesLabels)
            return "A label filters the samples; calls, times and counters are those of all labels.";
        if (this.#filters.choosesThreads)
            return "Latencies and counters are shown where these threads alone ran the scope.";
        return (
            abandoned > 0 && `Not counted: ${plural(abandoned, "abandoned call")}, as by longjmp.`
        );
    }

    refresh() {
        const { data, scopes } = this.#profile;
        const stacks = this.#filters.inAnyScope(this.#profile.stacks);
        const readingsOf = (/** @type {Scope} */ scope) => this.#wholeOf(scope)?.readings ?? null;
        this.#heats = heatOf(stacks);
        fill(this.#note, this.#caveat());
        this.#table.show(
            [
                { title: "Scope", kind: "name", key: (scope) => scope.data.name },
                ...timeColumns((/** @type {Scope} */ scope) => this.#timesOf(scope)),
                ...this.#latencyColumns(),
                ...ratioColumns(data, readingsOf),
                ...(data.events.length > 0 ? this.#sampleColumns(weightOf(stacks)) : []),
                ...counterColumns(data, readingsOf),
            ],
            scopes.filter((scope) => scope.parent === null && this.#isShown(scope)),
        );
    }
}
