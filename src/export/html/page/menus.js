// The menus of the filters. Each keeps its choice in the address, under its label.

import { recalled, remember } from "./address.js";
import { button, fill, html } from "./dom.js";

/** @param {string} label */
function menuFor(label) {
    // A browser would otherwise restore it after Back, with no event to say so.
    return html("select", { name: label.toLowerCase(), autocomplete: "off" });
}

/**
 * One of its values, at first the first.
 * @template T
 */
export class Picker {
    #select;
    #values;

    /**
     * @param {string} label
     * @param {T[]} values
     * @param {(value: T) => string} nameOf
     * @param {() => void} onChange
     */
    constructor(label, values, nameOf, onChange) {
        const [name] = recalled(label.toLowerCase());
        this.#values = values;
        this.#select = menuFor(label);
        for (const value of values) this.#select.append(html("option", "", nameOf(value)));
        this.#select.selectedIndex = Math.max(values.map(nameOf).lastIndexOf(name), 0);
        this.#select.addEventListener("change", () => {
            this.#remember();
            onChange();
        });
        this.element = html("label", "", html("span", "", label), this.#select);
        this.element.hidden = values.length < 2;
    }

    get value() {
        return this.#values[this.#select.selectedIndex];
    }

    /** @param {(value: T) => boolean} isWanted */
    choose(isWanted) {
        this.#select.selectedIndex = Math.max(this.#values.findIndex(isWanted), 0);
        this.#remember();
    }

    #remember() {
        const { name, selectedIndex, selectedOptions } = this.#select;
        remember({ [name]: [selectedIndex > 0 && selectedOptions[0].textContent] });
    }
}

/**
 * Any number of its values. Each is added from the menu, and shown as a chip that removes it.
 * @template T
 */
export class Chooser {
    /** @type {Set<T>} */
    chosen = new Set();
    #chips = html("div", "chips");
    #name;
    #nameOf;
    #onChange;

    /**
     * @param {string} label
     * @param {T[]} values
     * @param {T[]} offered Those in the menu.
     * @param {(value: T) => string} nameOf
     * @param {() => void} onChange
     */
    constructor(label, values, offered, nameOf, onChange) {
        const select = menuFor(label);
        const names = recalled(select.name);
        this.#name = select.name;
        this.#nameOf = nameOf;
        this.#onChange = onChange;
        for (const name of ["Add…", ...offered.map(nameOf)])
            select.append(html("option", "", name));
        // Arrow keys pass through the values on their way, so a choice is not final at once.
        /** @type {T[] | null} */
        let earlier = null;
        const settle = () => {
            earlier = null;
            select.selectedIndex = 0;
        };
        select.addEventListener("change", () => {
            earlier ??= [...this.chosen];
            this.choose([...earlier, ...offered.filter((_, i) => i + 1 === select.selectedIndex)]);
            onChange();
        });
        select.addEventListener("blur", settle);
        select.addEventListener("pointerdown", settle);
        this.element = html(
            "div",
            "chooser",
            html("label", "", html("span", "", label), select),
            this.#chips,
        );
        this.element.hidden = values.length === 0;
        if (names.length > 0) this.choose(values.filter((value) => names.includes(nameOf(value))));
    }

    /** @param {T[]} values */
    choose(values) {
        const chipOf = (/** @type {T} */ value) =>
            button(this.#nameOf(value), { class: "chip", title: "Remove" }, () => {
                this.choose(values.filter((other) => other !== value));
                this.#onChange();
            });
        this.chosen = new Set(values);
        fill(this.#chips, ...[...this.chosen].map(chipOf));
        remember({ [this.#name]: [...this.chosen].map(this.#nameOf) });
    }
}
