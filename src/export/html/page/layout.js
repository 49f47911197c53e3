// The frame around the cards of either page.

import { themeButton } from "./colors.js";
import { button, fill, html } from "./dom.js";

/**
 * @param {string} label
 * @param {string} value
 * @param {string} note
 * @param {boolean} isPoor Whether it is a reason to doubt the profile.
 */
export function tile(label, value, note, isPoor = false) {
    const parts = [html("dt", "", label), html("dd", "", value), html("dd", "note", note)];
    return html("div", isPoor ? "poor" : "", ...parts);
}

/** @param {HTMLElement} section */
function linkTo(section) {
    const link = button(section.getAttribute("aria-label"), "", () => {
        section.scrollIntoView();
        section.tabIndex = -1;
        section.focus({ preventScroll: true });
    });
    const follow = () => {
        link.hidden = section.hidden;
    };
    new MutationObserver(follow).observe(section, { attributeFilter: ["hidden"] });
    follow();
    return link;
}

/**
 * @param {object} page
 * @param {string} page.title
 * @param {string} page.subtitle
 * @param {HTMLElement | null} page.filters
 * @param {import("./flame_graph.js").FlameGraph | null} page.flame It gets the keys left over.
 * @param {Content[]} page.content
 */
export function showPage({ title, subtitle, filters, flame, content }) {
    const main = html("main", "", ...content);
    const sections = [...main.querySelectorAll("section")].filter(
        (section) => !("minor" in section.dataset),
    );
    const heading = html("div", "title", html("h1", "", title), html("p", "", subtitle));
    const bar = html("div", "bar", html("nav", "", ...sections.map(linkTo)), filters);

    document.title = `${title} · pmcsdk`;
    fill(
        document.body,
        html("header", "top", html("span", "brand", "pmcsdk"), heading, themeButton()),
        bar,
        main,
    );
    // The bar covers the top of the page, and takes a second line when the filters need one.
    new ResizeObserver(() => {
        document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 12}px`;
    }).observe(bar);
    document.addEventListener("keydown", (event) => {
        const { target } = event;
        if (target instanceof Element && !target.closest("input, select, .flame"))
            flame?.onKey(event);
    });
}
