// The source of hot functions with each line's share, on a page that the tool has put it into.

import { card, fill, html } from "./dom.js";
import { Picker } from "./menus.js";
import { leafOf, weightOf } from "./sums.js";
import { baseName, percent } from "./words.js";

/**
 * A stack counts once towards a line's total, however often it passes through it.
 * @param {Stack[]} stacks
 * @param {ListingData} listing
 */
function lineWeights(stacks, { func, file, first_line, lines }) {
    const rows = lines.map((text, i) => ({ text, line: first_line + i, self: 0, total: 0 }));
    for (const stack of stacks) {
        const own = stack.frames.filter(
            (frame) => frame.func.index === func && frame.file === file,
        );
        for (const line of new Set(own.map((frame) => frame.line))) {
            const row = rows[line - first_line];
            if (!row) continue;
            row.total += stack.weight;
            if (own.includes(leafOf(stack)) && leafOf(stack).line === line)
                row.self += stack.weight;
        }
    }
    return rows;
}

/** @param {Profile} profile */
export function sourceCard({ data: { listings }, functions }) {
    /** @type {Stack[]} */
    let shown = [];
    const body = html("tbody", "");
    const note = html("span", "note");
    const refresh = () => {
        const listing = picker.value;
        if (!listing) return;
        const whole = weightOf(shown);
        const rows = lineWeights(shown, listing);
        const most = Math.max(...rows.map(({ total }) => total), 1);
        const share = (/** @type {number} */ weight) =>
            html("td", "number", weight > 0 ? percent(weight / whole) : "");
        fill(
            note,
            listing.file,
            listing.is_newer && " has changed since the profile, so its lines may have moved",
        );
        fill(body);
        for (const { text, line, self, total } of rows) {
            const code = html("td", "code", text.replaceAll("\\x09", "\t"));
            const row = html(
                "tr",
                "",
                share(self),
                share(total),
                html("td", "number unmeasured", `${line}`),
                code,
            );
            row.style.setProperty("--share", `${(40 * total) / most}%`);
            body.append(row);
        }
    };
    const picker = new Picker(
        "Source",
        listings,
        ({ func, file }) => `${functions[func].label} · ${baseName(file)}`,
        refresh,
    );
    const head = html(
        "tr",
        "",
        ...["Self", "Total", "Line"].map((title) => html("th", "number", title)),
        html("th", ""),
    );
    const element = card(
        "Source",
        [picker.element, note],
        html(
            "div",
            "table source",
            html("div", "wide", html("table", "", html("thead", "", head), body)),
        ),
    );

    element.hidden = listings.length === 0;
    return {
        element,
        /** @param {Stack[]} stacks */
        show(stacks) {
            shown = stacks;
            refresh();
        },
        /** @param {Func} func */
        turnTo({ index }) {
            if (!listings.some(({ func }) => func === index)) return;
            picker.choose(({ func }) => func === index);
            refresh();
        },
    };
}
