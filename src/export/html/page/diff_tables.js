// The functions and scopes that changed, apart from those that chance may have moved.

import { card, html, searchBox, segments } from "./dom.js";
import { axisFor, sparkline } from "./histogram.js";
import { functionLink } from "./hot_spots.js";
import { spellingsOf } from "./names.js";
import { numberColumn, Table } from "./table.js";
import { amount, count, duration, percent, signed } from "./words.js";

/** @param {Change} change */
export function isRealChange({ verdict }) {
    return verdict === "grew" || verdict === "shrank";
}

/** @param {Change} change */
function badge(change) {
    const { before, after, verdict } = change;
    const size =
        before === 0 ? "new" : after === 0 ? "gone" : signed(change.percent / 100, percent);
    const caveat = ["moved", "unsure"].includes(verdict) && `, ${verdict}`;
    return html("span", `change ${isRealChange(change) ? verdict : ""}`, size, caveat);
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => Change} changeOf
 * @param {Unit} unit
 * @param {(row: Row, side: 0 | 1) => boolean} isMeasured
 * @returns {import("./table.js").Column<Row>[]}
 */
function changeColumns(title, changeOf, unit, isMeasured = () => true) {
    const inUnit = (/** @type {number} */ value) => amount(value, unit);
    /** @param {(change: Change) => number | null} pick */
    const ofBoth = (pick) => (/** @type {Row} */ row) =>
        isMeasured(row, 0) && isMeasured(row, 1) ? pick(changeOf(row)) : null;
    const noise = ofBoth(({ before, after, noise, verdict }) =>
        before && after && verdict !== "too few" && noise !== null ? noise / 100 : null,
    );
    const relative = ofBoth(({ before, after }) => (before || after ? after / before : null));
    return [
        numberColumn(
            `Old ${title}`,
            (/** @type {Row} */ row) => (isMeasured(row, 0) ? changeOf(row).before : null),
            inUnit,
        ),
        numberColumn(
            `New ${title}`,
            (/** @type {Row} */ row) => (isMeasured(row, 1) ? changeOf(row).after : null),
            inUnit,
        ),
        numberColumn(
            "Difference",
            ofBoth(({ before, after }) => after - before),
            (value) => signed(value, inUnit),
        ),
        {
            title: "Change",
            kind: "number",
            key: relative,
            cell: (row) => (relative(row) === null ? null : badge(changeOf(row))),
        },
        numberColumn(
            "Noise",
            noise,
            (share) => `±${percent(share)}`,
            "How far chance alone may move it",
        ),
    ];
}

/**
 * A card that shows either the rows that stand out, or the others.
 * @template Row
 * @param {string} title
 * @param {import("./table.js").Column<Row>[]} columns The first is the name.
 * @param {Row[]} rows
 * @param {(row: Row) => boolean} standsOut
 * @param {(row: Row) => string[]} namesOf
 */
function changesCard(title, columns, rows, standsOut, namesOf) {
    const groups = [rows.filter(standsOut), rows.filter((row) => !standsOut(row))];
    /** @type {Table<Row>} */
    const table = new Table({ limit: 15, empty: "None." });
    /** @type {Finder | null} */
    let find = null;
    let group = groups[0];
    const refresh = () => table.show(columns, find?.(group, namesOf) ?? group);
    const choice = segments(
        "Rows",
        [
            [`Changed (${count(groups[0].length)})`, "By more than chance explains"],
            [
                `Within noise (${count(groups[1].length)})`,
                "Or with too little to judge by, or in step with the whole",
            ],
        ],
        (index) => {
            group = groups[index];
            refresh();
        },
    );
    const search = searchBox(`Filter ${title.toLowerCase()}`, (finder) => {
        find = finder;
        refresh();
    });
    return card(title, [choice, search], refresh().element);
}

/**
 * @param {(EventDiff["functions"][0] & {func: Func})[]} rows
 * @param {Unit} unit
 * @param {(func: Func) => void} onPick
 */
export function functionChangesCard(rows, unit, onPick) {
    const size = (/** @type {Change} */ change) => Math.abs(change.after - change.before);
    /** @param {typeof rows[0]} row */
    const realSelf = ({ self }) => (isRealChange(self) ? size(self) : 0);
    return changesCard(
        "Functions",
        [
            {
                title: "Function",
                kind: "name",
                key: (row) => row.name,
                cell: (row) => functionLink(row.func, onPick),
            },
            ...changeColumns("self", (/** @type {typeof rows[0]} */ row) => row.self, unit),
            ...changeColumns("total", (/** @type {typeof rows[0]} */ row) => row.total, unit),
        ],
        rows
            .filter(({ total }) => total.before > 0 || total.after > 0)
            .sort((a, b) => realSelf(b) - realSelf(a) || size(b.total) - size(a.total)),
        ({ self, total }) => isRealChange(self) || isRealChange(total) || self.verdict === "moved",
        (row) => spellingsOf(row.func),
    );
}

/** @typedef {ScopeChange & {sides: (ScopeData | null)[]}} ScopePair */

/**
 * The first of its measures that has changed, or else its mean.
 * @param {ScopeChange} scope
 */
export function leadingChange({ mean, p99, cpu }) {
    return [mean, p99, cpu].find(isRealChange) ?? mean;
}

/** @param {ScopePair} pair */
function verdictOf(pair) {
    const { mean, p99, sides } = pair;
    const change = leadingChange(pair);
    if (sides[0] === null) return "only in new";
    if (sides[1] === null) return "only in old";
    if (change !== mean) return `${change === p99 ? "p99" : "CPU"} ${change.verdict}`;
    return mean.verdict === "too few" ? "too few calls" : mean.verdict;
}

/**
 * @param {ScopePair[]} pairs
 * @param {ProfileData[]} profiles
 */
export function scopeChangesCard(pairs, profiles) {
    const axis = axisFor(
        pairs.flatMap(({ sides }) => sides.flatMap((side) => side?.latency ?? [])),
    );
    /** @param {ScopePair} pair @param {number} side */
    const callsOf = ({ sides }, side) =>
        profiles[side].scopes_uncounted ? null : (sides[side]?.times.calls ?? null);
    /** @type {(label: string, side: number) => import("./table.js").Column<ScopePair>[]} */
    const sideColumns = (label, side) => [
        numberColumn(`${label} calls`, (pair) => callsOf(pair, side), count),
        numberColumn(`${label} p99`, ({ sides }) => sides[side]?.latency?.p99_ns ?? null, duration),
    ];
    const [before, after] = [sideColumns("Old", 0), sideColumns("New", 1)];
    /** @param {ScopePair} pair */
    const charts = ({ sides }) =>
        html(
            "span",
            "both",
            ...sides.map((side) =>
                html("span", "", side?.latency ? sparkline(side.latency, axis) : null),
            ),
        );
    return changesCard(
        "Scopes",
        [
            { title: "Scope", kind: "name", key: (pair) => pair.path },
            { title: "Verdict", kind: "text", key: verdictOf },
            ...changeColumns(
                "mean",
                (/** @type {ScopePair} */ pair) => pair.mean,
                "ns",
                (pair, side) => !!callsOf(pair, side),
            ),
            before[1],
            after[1],
            {
                title: "Old over new",
                hint: "Calls by latency, on one logarithmic axis",
                kind: "chart",
                key: ({ mean }) => mean.after,
                cell: charts,
            },
            before[0],
            after[0],
        ],
        pairs,
        (pair) => isRealChange(leadingChange(pair)) || pair.sides.includes(null),
        ({ path }) => [path],
    );
}
