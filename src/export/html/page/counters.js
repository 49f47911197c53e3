// Counters and their ratios: as totals, and as columns for scopes and threads.

import { card, html } from "./dom.js";
import { tile } from "./layout.js";
import { numberColumn } from "./table.js";
import { amount, digits, percent, quotient } from "./words.js";

/**
 * The share of a counter's value that was really counted, if the rest is an estimate.
 * @param {Readings | null} readings
 * @param {number} index
 */
function countedShare(readings, index) {
    const share = readings && quotient(readings.unscaled[index], readings.counters[index]);
    return share !== null && share < 0.99 ? share : null;
}

/**
 * @param {Readings | null} readings
 * @param {number} index
 */
function about(readings, index) {
    return countedShare(readings, index) === null ? "" : "≈ ";
}

/**
 * @param {Readings} readings
 * @param {number} index
 */
function scaling(readings, index) {
    const share = countedShare(readings, index);
    return share === null ? "" : `, scaled up from ${percent(share)}`;
}

/**
 * @param {number | null} mean
 * @param {Unit} unit
 */
function meanWord(mean, unit) {
    return mean !== null && mean < 100 && unit === "count" ? digits(mean) : amount(mean, unit);
}

/**
 * @param {ProfileData["ratios"][0]} ratio
 * @param {number} value
 */
function ratioWord({ is_percentage }, value) {
    return is_percentage ? `${digits(100 * value)}%` : value.toFixed(2);
}

/**
 * @template Row
 * @param {ProfileData} profile
 * @param {(row: Row) => Readings | null} readingsOf
 */
export function ratioColumns({ ratios }, readingsOf) {
    return ratios.map((ratio, i) =>
        numberColumn(
            ratio.name,
            (/** @type {Row} */ row) => readingsOf(row)?.ratios[i] ?? null,
            (value) => ratioWord(ratio, value),
        ),
    );
}

/**
 * @template Row
 * @param {ProfileData} profile
 * @param {(row: Row) => Readings | null} readingsOf
 */
export function counterColumns({ counters }, readingsOf) {
    return counters.map(({ name, unit }, i) =>
        numberColumn(
            name,
            (/** @type {Row} */ row) => readingsOf(row)?.counters[i] ?? null,
            (value, row) => about(readingsOf(row), i) + amount(value, unit),
            "≈ marks what was counted for only part of the time or calls, and is scaled up",
        ),
    );
}

/**
 * @param {ProfileData} profile
 * @param {Readings} readings
 * @param {number} calls
 * @returns {Fact[]}
 */
export function countsPerCall({ counters }, readings, calls) {
    return counters.map(({ name, unit }, i) => {
        const mean = quotient(readings.counters[i], calls);
        return [`${name} per call`, meanWord(mean, unit) + scaling(readings, i)];
    });
}

/** @param {ProfileData} profile */
export function countersCard({ counters, ratios, readings, duration_ns }) {
    const totals = counters.map(({ name, unit }, i) => {
        const value = readings.counters[i];
        const rate = quotient(value, duration_ns / 1e9);
        const note =
            value === null
                ? "not counted"
                : rate === null
                  ? ""
                  : `${meanWord(rate, unit)} a second`;
        return tile(name, about(readings, i) + amount(value, unit), note + scaling(readings, i));
    });
    const quotients = ratios.flatMap((ratio, i) => {
        const value = readings.ratios[i];
        return value === null ? [] : [tile(ratio.name, ratioWord(ratio, value), "")];
    });

    return card("Counters", [], html("dl", "tiles", ...quotients, ...totals));
}
