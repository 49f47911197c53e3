// Samples by the values of their labels.

import { button, card, html } from "./dom.js";
import { entryOf, weightOf } from "./sums.js";
import { numberColumn, shareColumn, Table } from "./table.js";
import { amount, labelValue, quotient } from "./words.js";

/**
 * @typedef {object} LabelRow
 * @property {string | null} value Null for the samples without the key.
 * @property {number} weight
 * @property {number} slow
 */

/**
 * A label that can be made the filter.
 * @param {LabelChoice} label
 * @param {string} text
 * @param {(label: LabelChoice) => void} onPick
 */
export function labelLink(label, text, onPick) {
    return button(text, { class: "link", title: `Keep only this: ${text}` }, () => onPick(label));
}

/**
 * @param {Stack[]} stacks
 * @param {string} key
 */
function valuesOf(stacks, key) {
    /** @type {Map<string | null, LabelRow>} */
    const rows = new Map();
    for (const { labels, weight, slow } of stacks) {
        const value = labels.get(key) ?? null;
        const row = entryOf(rows, value, () => ({ value, weight: 0, slow: 0 }));
        row.weight += weight;
        if (slow) row.slow += weight;
    }
    return [...rows.values()];
}

/**
 * A table for each key.
 * @param {Stack[]} all
 * @param {(label: LabelChoice) => void} onPick
 */
export function labelsCard(all, onPick) {
    const sets = [...new Set(all.map(({ labels }) => labels))];
    const keys = [...new Set(sets.flatMap((labels) => [...labels.keys()]))].sort();
    const hasSlow = all.some(({ slow }) => slow);
    /** @type {Table<LabelRow>[]} */
    const tables = keys.map(() => new Table({ sortBy: 1, limit: 6 }));

    /**
     * @param {string} key
     * @param {Stack[]} stacks
     * @returns {import("./table.js").Column<LabelRow>[]}
     */
    function columnsFor(key, stacks) {
        const whole = weightOf(stacks);
        const event = stacks[0]?.event;
        const inSlow = (/** @type {LabelRow} */ row) => quotient(row.slow, row.weight);
        return [
            {
                title: key,
                kind: "name",
                key: ({ value }) => value,
                cell: ({ value }) => labelLink({ key, value }, labelValue(value), onPick),
            },
            shareColumn("Share", (row) => quotient(row.weight, whole)),
            numberColumn(
                event?.name ?? "Sampled",
                (row) => row.weight,
                (weight) => amount(weight, event.unit),
            ),
            ...(hasSlow ? [shareColumn("In slow", inSlow, "The part inside slow calls")] : []),
        ];
    }

    return {
        keys,
        element: card("Labels", [], html("div", "tables", ...tables.map(({ element }) => element))),
        /** @param {Stack[]} stacks */
        show(stacks) {
            keys.forEach((key, index) => {
                tables[index].show(columnsFor(key, stacks), valuesOf(stacks, key));
            });
        },
    };
}
