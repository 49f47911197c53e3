// A table that sorts by any column, may be a tree, and may have rows that open to show more.

import { button, fill, html } from "./dom.js";
import { count, percent, UNMEASURED } from "./words.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [hint]
 * @property {"name" | "text" | "number" | "share" | "chart"} kind Its class in tables.css.
 * @property {(row: Row) => number | string | null} key What it sorts by.
 * @property {(row: Row) => Content} [cell] The key itself, by default.
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {number} [limit] How many rows it shows at first.
 * @property {number} [sortBy] The index of a column; otherwise the rows keep their order at first.
 * @property {string} [empty] What it says when it has no row.
 * @property {(row: Row) => Row[]} [childrenOf]
 * @property {(row: Row) => Content} [detailOf]
 */

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} key
 * @param {(value: number, row: Row) => string} wordOf
 * @param {string} [hint]
 * @returns {Column<Row>}
 */
export function numberColumn(title, key, wordOf, hint) {
    const cell = (/** @type {Row} */ row) => {
        const value = key(row);
        return value === null ? null : wordOf(value, row);
    };
    return { title, hint, kind: "number", key, cell };
}

/**
 * A percentage with a bar.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} key From 0 to 1.
 * @param {string} [hint]
 * @returns {Column<Row>}
 */
export function shareColumn(title, key, hint) {
    const cell = (/** @type {Row} */ row) => {
        const share = key(row);
        if (share === null) return null;
        const bar = html("i", "bar");
        bar.style.setProperty("--share", `${100 * Math.min(share, 1)}%`);
        return html("span", "", percent(share), bar);
    };
    return { title, hint, kind: "share", key, cell };
}

/**
 * @param {number | string} a
 * @param {number | string} b
 */
function compare(a, b) {
    return a < b ? -1 : a > b ? 1 : 0;
}

/** @template Row */
export class Table {
    #head = html("tr", "");
    #body = html("tbody", "");
    #more = button(null, "more", () => {
        this.#limit *= 5;
        this.#fillBody();
    });
    #empty = html("p", "empty");
    #table = html("table", "", html("thead", "", this.#head), this.#body);
    element = html("div", "table", html("div", "wide", this.#table), this.#empty, this.#more);

    /** @type {Column<Row>[]} */
    #columns = [];
    /** @type {Row[]} */
    #rows = [];
    /** @type {Set<Row>} */
    #folded = new Set();
    /** @type {Set<Row>} */
    #opened = new Set();
    #descending = true;
    #options;
    #sortBy;
    #limit;

    /** @param {TableOptions<Row>} options */
    constructor(options) {
        this.#options = options;
        this.#table.classList.toggle("tree", options.childrenOf !== undefined);
        this.#sortBy = options.sortBy ?? -1;
        this.#limit = options.limit ?? 12;
        fill(this.#empty, options.empty ?? "Nothing matches.");
    }

    /**
     * @param {Column<Row>[]} columns
     * @param {Row[]} rows
     */
    show(columns, rows) {
        this.#columns = columns;
        this.#rows = rows;
        const headings = columns.map(({ title, hint, kind }, index) => {
            const sorter = button(title, hint ? { title: hint } : "", () => this.#sort(index));
            return html("th", { class: kind, scope: "col" }, sorter);
        });
        fill(this.#head, ...headings);
        this.#fillBody();
        return this;
    }

    /** @param {number} index */
    #sort(index) {
        const isText = ["name", "text"].includes(this.#columns[index].kind);
        this.#descending = index === this.#sortBy ? !this.#descending : !isText;
        this.#sortBy = index;
        this.#fillBody();
    }

    /**
     * What was not measured comes last in either direction.
     * @param {Row[]} rows
     */
    #sorted(rows) {
        const column = this.#columns[this.#sortBy];
        const sign = this.#descending ? -1 : 1;
        if (!column) return rows;
        return rows
            .map((row) => ({ row, key: column.key(row) }))
            .sort(({ key: a }, { key: b }) =>
                a === null || b === null ? +(a === null) - +(b === null) : sign * compare(a, b),
            )
            .map(({ row }) => row);
    }

    /**
     * @param {Row[]} rows
     * @param {number} depth
     * @returns {{row: Row, depth: number}[]}
     */
    #unfolded(rows, depth) {
        return this.#sorted(rows).flatMap((row) => {
            const children = this.#folded.has(row) ? [] : (this.#options.childrenOf?.(row) ?? []);
            return [{ row, depth }, ...this.#unfolded(children, depth + 1)];
        });
    }

    #fillBody() {
        const all = this.#unfolded(this.#rows, 0);
        const order = this.#descending ? "descending" : "ascending";
        [...this.#head.children].forEach((heading, index) => {
            heading.setAttribute("aria-sort", index === this.#sortBy ? order : "none");
        });
        fill(this.#body);
        for (const { row, depth } of all.slice(0, this.#limit)) this.#addRow(row, depth);
        this.#table.hidden = all.length === 0;
        this.#empty.hidden = all.length > 0;
        this.#more.hidden = all.length <= this.#limit;
        fill(this.#more, `Show more of ${count(all.length)}`);
    }

    /**
     * @param {Row} row
     * @param {number} depth
     */
    #addRow(row, depth) {
        const { childrenOf, detailOf } = this.#options;
        const cells = this.#columns.map(({ kind, key, cell }) => {
            const content = cell ? cell(row) : key(row);
            if (content === null) return html("td", `${kind} unmeasured`, UNMEASURED);
            if (typeof content !== "string" || !["name", "text"].includes(kind))
                return html("td", kind, typeof content === "number" ? `${content}` : content);
            return html("td", { class: kind, title: content }, content);
        });
        if (detailOf) {
            const name = this.#toggle(cells[0].textContent, "link", this.#opened, row);
            name.title = name.textContent ?? "";
            name.setAttribute("aria-expanded", `${this.#opened.has(row)}`);
            fill(cells[0], name);
        }
        if (childrenOf) {
            const fold = this.#toggle(null, "fold", this.#folded, row);
            fold.setAttribute("aria-label", `What is inside ${cells[0].textContent}`);
            fold.setAttribute("aria-expanded", `${!this.#folded.has(row)}`);
            fold.disabled = childrenOf(row).length === 0;
            cells[0].style.setProperty("--depth", `${Math.min(depth, 12)}`);
            cells[0].prepend(fold);
        }
        this.#body.append(html("tr", this.#opened.has(row) ? "opened" : "", ...cells));
        if (detailOf && this.#opened.has(row))
            this.#body.append(
                html("tr", "detail", html("td", { colspan: cells.length }, detailOf(row))),
            );
    }

    /**
     * A button that puts a row in a set, or takes it out.
     * @param {Content} label
     * @param {string} kind
     * @param {Set<Row>} set
     * @param {Row} row
     */
    #toggle(label, kind, set, row) {
        const buttons = () => [...this.#body.querySelectorAll("button")];
        const toggle = button(label, kind, () => {
            const position = buttons().indexOf(toggle);
            if (!set.delete(row)) set.add(row);
            this.#fillBody();
            buttons()[position].focus(); // its successor
        });
        return toggle;
    }
}
