// Latencies on a logarithmic axis. Heights are square roots, or no tail would ever be seen.

import { html, svg } from "./dom.js";
import { sumOf } from "./sums.js";
import { duration, percent, plural } from "./words.js";

/** @typedef {{low: number, high: number}} Axis Its ends, as powers of ten of nanoseconds. */

/** @param {number} ns */
function decadeOf(ns) {
    return Math.log10(Math.max(ns, 1));
}

/**
 * The whole decades that hold all the latencies.
 * @param {Latency[]} latencies
 * @returns {Axis}
 */
export function axisFor(latencies) {
    let low = Infinity;
    let high = 0;
    for (const { buckets } of latencies) {
        low = Math.min(low, Math.floor(decadeOf(buckets[0][0])));
        high = Math.max(high, Math.floor(decadeOf(buckets[buckets.length - 1][0])) + 1);
    }
    return { low: Math.min(low, high), high };
}

/**
 * @param {Axis} axis
 * @param {number} ns
 */
function across({ low, high }, ns) {
    return Math.min(Math.max((decadeOf(ns) - low) / (high - low), 0), 1);
}

/**
 * @param {Latency} latency
 * @param {Axis} axis
 * @param {number} count
 */
function binsOf({ buckets }, axis, count) {
    const bins = Array.from({ length: count }, () => 0);
    for (const [ns, calls] of buckets)
        bins[Math.min(Math.floor(across(axis, ns) * count), count - 1)] += calls;
    const most = Math.max(...bins);
    return bins.map((calls) => ({
        calls,
        height: calls && Math.max(Math.sqrt(calls / most), 0.06),
    }));
}

/** @param {number} share */
function percentage(share) {
    return `${(100 * share).toFixed(2)}%`;
}

/**
 * The bars, filling whatever holds them.
 * @param {Latency} latency
 * @param {Axis} axis
 * @param {number} count
 */
function bars(latency, axis, count) {
    const bins = binsOf(latency, axis, count);
    const all = sumOf(bins, ({ calls }) => calls);
    const edge = (/** @type {number} */ bin) =>
        duration(10 ** (axis.low + ((axis.high - axis.low) * bin) / count));
    return bins.flatMap(({ calls, height }, bin) => {
        const range = `${edge(bin)} to ${edge(bin + 1)}`;
        const title = `${range}: ${plural(calls, "call")}, ${percent(calls / all)}`;
        const box = {
            x: percentage(bin / count),
            y: percentage(1 - height),
            width: percentage(0.82 / count),
            height: percentage(height),
        };
        return calls > 0 ? [svg("rect", box, svg("title", {}, title))] : [];
    });
}

/**
 * @param {Latency} latency
 * @param {Axis} axis
 */
export function sparkline(latency, axis) {
    return svg("svg", { class: "sparkline", "aria-hidden": "true" }, ...bars(latency, axis, 36));
}

/**
 * @param {Axis} axis
 * @param {Latency} latency
 */
function percentileMarks(axis, { p50_ns, p90_ns, p99_ns }) {
    return Object.entries({ p50: p50_ns, p90: p90_ns, p99: p99_ns }).flatMap(([name, ns], row) => {
        const x = percentage(across(axis, ns));
        const y = 13 * row - 32;
        const side =
            across(axis, ns) > 0.8
                ? { dx: -4, "text-anchor": "end" }
                : { dx: 4, "text-anchor": "start" };
        return [
            svg("line", { class: "mark", x1: x, x2: x, y1: y - 9, y2: "100%" }),
            svg("text", { class: "mark", x, y, ...side }, `${name} ${duration(ns)}`),
        ];
    });
}

/** @param {Latency} latency */
export function histogram(latency) {
    const axis = axisFor([latency]);
    const decades = axis.high - axis.low;
    const ticks = Array.from({ length: decades + 1 }, (_, i) => {
        const place = { x: percentage(i / decades), y: "100%", dy: 15, "text-anchor": "middle" };
        return svg("text", place, duration(10 ** (axis.low + i)).replace(/\.0+ /, " "));
    });
    const chart = svg(
        "svg",
        { class: "histogram", role: "img", "aria-label": "Calls by latency" },
        ...bars(latency, axis, Math.min(decades * 14, 70)),
        ...percentileMarks(axis, latency),
        ...ticks,
    );
    return html("figure", "", chart);
}
