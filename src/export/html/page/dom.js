// Building elements. Text only ever becomes a text node or an attribute, never markup.

import { finderOf } from "./names.js";

/**
 * @param {Element} element
 * @param {...Content} content
 */
export function fill(element, ...content) {
    const present = content.filter((part) => part !== null && part !== false);
    element.replaceChildren(.../** @type {(Node | string)[]} */ (present));
}

/**
 * @param {Element} element
 * @param {Record<string, string | number>} attributes
 */
export function setAttributes(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number> | string} attributes A string is the class.
 * @param {...Content} content
 */
export function html(tag, attributes, ...content) {
    const element = document.createElement(tag);
    if (typeof attributes !== "string") setAttributes(element, attributes);
    else if (attributes !== "") element.className = attributes;
    fill(element, ...content);
    return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Content} content
 */
export function svg(tag, attributes, ...content) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    setAttributes(element, attributes);
    fill(element, ...content);
    return element;
}

/**
 * @param {Content} label
 * @param {Record<string, string | number> | string} attributes
 * @param {() => void} action
 */
export function button(label, attributes, action) {
    const element = html("button", attributes, label);
    element.addEventListener("click", action);
    return element;
}

/**
 * Buttons of which one is pressed, at first the first.
 * @param {string} label
 * @param {[name: string, hint: string][]} choices
 * @param {(index: number) => void} onChoice
 */
export function segments(label, choices, onChoice) {
    const buttons = choices.map(([name, title], index) =>
        button(name, { title, "aria-pressed": `${index === 0}` }, () => {
            for (const other of buttons)
                other.setAttribute("aria-pressed", `${other === buttons[index]}`);
            onChoice(index);
        }),
    );
    return html("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

/**
 * A box for a name, or a regular expression.
 * @param {string} label
 * @param {(find: Finder | null) => void} onSearch
 */
export function searchBox(label, onSearch) {
    const attributes = { type: "search", autocomplete: "off", spellcheck: "false" };
    const input = html("input", { ...attributes, placeholder: label, "aria-label": label });
    input.addEventListener("input", () => onSearch(finderOf(input.value)));
    return input;
}

/**
 * @param {string} title
 * @param {Content[]} tools They stand beside the title.
 * @param {...Content} content
 */
export function card(title, tools, ...content) {
    const heading = html("header", "", html("h2", "", title), ...tools);
    return html("section", { class: "card", "aria-label": title }, heading, ...content);
}

/** @param {[label: string, value: Content][]} facts */
export function factList(facts) {
    const pairs = facts.map(([label, value]) =>
        html("div", "", html("dt", "", label), html("dd", "", value)),
    );
    return html("dl", "facts", ...pairs);
}

/** @param {Color} color */
export function swatch([light, dark]) {
    const element = html("i", "swatch");
    element.style.background = `light-dark(${light}, ${dark})`;
    return element;
}
