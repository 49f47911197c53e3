// The differential flame graph. Its frames depend on the filters, so they are judged here, in the
// way that src/analysis/diff_significance.c judges a function.

import { NEUTRAL, tone } from "./colors.js";
import { amount, percent, signed } from "./words.js";

const GREW_HUE = 27;
const SHRANK_HUE = 245;

/**
 * @param {boolean} grew
 * @param {number} strength From 0 to 1.
 */
function changeTone(grew, strength) {
    return tone(grew ? GREW_HUE : SHRANK_HUE, 0.045 + 0.1 * strength, 0.25 + 0.75 * strength);
}

/**
 * @param {EventDiff} diff
 * @param {number} newRuns
 * @param {Stack[]} stacks
 * @param {(stack: Stack) => boolean} isOld
 */
function compareStacks(diff, newRuns, stacks, isOld) {
    const { scale, quanta, errors, whole } = diff;
    let before = 0;
    let after = 0;
    for (const stack of stacks) {
        if (isOld(stack)) before += stack.weight;
        else after += stack.weight;
    }
    const quantum = (scale * quanta[0] + quanta[1]) / 2 / newRuns;
    const both = Math.max(before + after, quantum);
    const growth = Math.log((after + quantum / 2) / (before + quantum / 2));
    const skew = after === before ? 1 : Math.max(((growth * both) / 2 / (after - before)) ** 2, 1);
    const variance = ((4 * quantum) / both) * skew + diff.run_variance;
    const sign = growth < 0 ? -1 : 1;
    // It must have moved further than a whole machine would, or against the other functions.
    const beyond = Math.min(
        diff.basis === "functions"
            ? Infinity
            : errors * Math.sqrt(variance + diff.machine_variance),
        errors * Math.sqrt(variance + diff.drift_variance) + Math.max(sign * diff.drift, 0),
    );
    const least = Math.max(beyond, diff.least_growth);
    const noise = whole.noise === null ? null : before * Math.abs(Math.expm1(sign * least));
    if (whole.verdict === "too few") return { before, after, noise, doubt: "too few samples" };
    return { before, after, noise, doubt: Math.abs(growth) > least ? null : "within noise" };
}

/** @param {ReturnType<typeof compareStacks>} comparison */
function changeWord({ before, after, noise, doubt }) {
    const caveat = doubt === null ? "" : `, ${doubt}`;
    if (before === 0) return after === 0 ? "none" : `new${caveat}`;
    if (after === 0) return `gone${caveat}`;
    const bound = noise === null ? "" : ` ± ${percent(noise / before)}`;
    return `${signed(after / before - 1, percent)}${bound}${caveat}`;
}

/**
 * @param {EventDiff} diff
 * @param {number} newRuns
 * @param {SampledEvent} oldEvent Its stacks have been scaled, and all are those of one run.
 * @param {[old: number, new: number]} parts How much of each profile's weight is a frame's width.
 * @returns {Lens}
 */
export function diffLens(diff, newRuns, oldEvent, parts) {
    const isOld = (/** @type {Stack} */ stack) => stack.event === oldEvent;
    const compare = (/** @type {CallNode} */ node, stacks = node.stacks()) =>
        compareStacks(diff, newRuns, stacks, isOld);
    return {
        widthOf: (stack) => stack.weight * parts[isOld(stack) ? 0 : 1],
        colorOf(node) {
            const total = compare(node);
            const own = compare(node, node.ownStacks());
            const isOutweighed =
                total.doubt === null && total.after > total.before !== own.after > own.before;
            const isCause = own.doubt === null && !isOutweighed;
            const { before, after, doubt } = isCause ? own : total;
            const size = 1 - Math.min(before, after) / Math.max(before, after);
            // Every caller of a change has changed too, and must not outshine the cause.
            const strength = isCause || size === 1 ? 0.7 + 0.3 * size : 0.3 * size;
            return doubt === null ? changeTone(after > before, strength) : NEUTRAL;
        },
        factsOf(node) {
            const total = compare(node);
            /** @type {Fact[]} */
            const facts = [
                ["Old", amount(total.before, oldEvent.unit)],
                ["New", amount(total.after, oldEvent.unit)],
                ["Change", changeWord(total)],
            ];
            if (node.func) facts.push(["Self", changeWord(compare(node, node.ownStacks()))]);
            if (node.func?.module) facts.push(["Module", node.func.module.name]);
            return facts;
        },
        legend: [
            ["grew itself, or is new", changeTone(true, 0.85)],
            ["its callees grew", changeTone(true, 0.15)],
            ["within noise", NEUTRAL],
            ["its callees shrank", changeTone(false, 0.15)],
            ["shrank itself, or is gone", changeTone(false, 0.85)],
        ],
    };
}
