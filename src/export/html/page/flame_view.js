// The picture of a flame graph under the pointer and the keys: zooming, scrolling and the cursor.
// The canvas is only as large as what is seen, because stacks can be deeper than a canvas may be.

import { onThemeChange } from "./colors.js";
import { factList, fill, html } from "./dom.js";
import { paintFlames, ROW_HEIGHT } from "./flame_painter.js";

const ZOOM_MS = 180;

export class FlameView {
    #canvas = html("canvas", "");
    #hoverBox = html("div", "box hover");
    #cursorBox = html("div", "box cursor");
    #rows = html("div", "rows", this.#canvas, this.#hoverBox, this.#cursorBox);
    #scroller = html("div", { class: "scroller", tabindex: 0, role: "application" }, this.#rows);
    #tooltip = html("div", { class: "tooltip", role: "tooltip", hidden: "" });
    element = html("div", "picture", this.#scroller, this.#tooltip);

    /** @type {CallNode | null} */
    #hovered = null;
    /** @type {MouseEvent | null} Where it last was, while it is over the canvas and in use. */
    #pointer = null;
    #animation = 0;
    #onSelect;
    #scene;

    /**
     * @param {string} label
     * @param {CallNode} root
     * @param {Lens} lens
     * @param {() => void} onSelect Called when the cursor or the zoom has changed.
     */
    constructor(label, root, lens, onSelect) {
        /** @type {import("./flame_painter.js").Scene} */
        const scene = { root, zoomed: root, lens, matches: null, start: 0, span: 0, top: 0 };
        const scroller = this.#scroller;
        this.#scene = scene;
        this.#onSelect = onSelect;
        this.cursor = root;

        scroller.setAttribute("aria-label", `${label}: arrow keys move, and Enter zooms`);
        scroller.addEventListener("scroll", () => this.#paint());
        scroller.addEventListener("keydown", (event) => this.#onKey(event));
        // A finger would cover a tooltip. It gets the same facts in the line below the graph.
        this.#canvas.addEventListener("pointermove", (event) =>
            this.#hover(event.pointerType === "touch" ? null : event),
        );
        this.#canvas.addEventListener("pointerleave", () => this.#hover(null));
        this.#canvas.addEventListener("click", (event) => {
            const node = this.#nodeAt(event);
            if (node) this.zoom(node);
        });
        new ResizeObserver(() => this.#paint()).observe(scroller);
        onThemeChange(() => this.#paint());
    }

    get zoomed() {
        return this.#scene.zoomed;
    }

    focus() {
        this.#scroller.focus({ preventScroll: true });
    }

    /**
     * @param {CallNode} zoomed Any node of the new tree.
     * @param {Lens} lens
     * @param {Set<Func> | null} matches
     */
    show(zoomed, lens, matches) {
        const { root, start, width } = zoomed;
        cancelAnimationFrame(this.#animation);
        Object.assign(this.#scene, { root, zoomed, lens, matches, start, span: width });
        // It keeps this height while zooming, so that the page below stands still.
        this.element.style.setProperty("--height", `${(root.reach + 1) * ROW_HEIGHT}px`);
        this.#settle(zoomed);
        this.#paint();
    }

    /** @param {Set<Func> | null} matches */
    highlight(matches) {
        this.#scene.matches = matches;
        this.#paint();
    }

    /** @param {CallNode} node */
    zoom(node) {
        const scene = this.#scene;
        const { start, span } = scene;
        const began = performance.now();
        const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
        const step = () => {
            const left = still ? 0 : Math.max(1 - (performance.now() - began) / ZOOM_MS, 0) ** 2;
            // The eye follows the magnification, so that is what changes evenly.
            scene.span = node.width * (span / node.width) ** left;
            const way =
                Math.abs(span / node.width - 1) < 1e-6
                    ? left
                    : (scene.span - node.width) / (span - node.width);
            scene.start = node.start + (start - node.start) * way;
            this.#paint();
            if (left > 0) this.#animation = requestAnimationFrame(step);
        };
        if (node.width === 0) return;
        cancelAnimationFrame(this.#animation);
        scene.zoomed = node;
        this.#settle(node);
        step();
    }

    /** @param {CallNode} zoomed */
    #settle(zoomed) {
        this.#rows.style.height = `${(zoomed.reach + 1) * ROW_HEIGHT}px`;
        this.#select(zoomed);
    }

    /** @param {CallNode} node */
    #select(node) {
        const scroller = this.#scroller;
        const least = (node.depth + 4) * ROW_HEIGHT - scroller.clientHeight;
        const most = (node.depth - 1) * ROW_HEIGHT;
        scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), most);
        this.cursor = node;
        this.#place(this.#cursorBox, node);
        this.#onSelect();
    }

    #paint() {
        const height = Math.min(this.#scroller.clientHeight, this.#rows.clientHeight);
        this.#canvas.style.height = `${height}px`;
        this.#scene.top = this.#scroller.scrollTop;
        paintFlames(this.#canvas, this.#scene);
        this.#place(this.#cursorBox, this.cursor);
        this.#hover(this.#pointer);
    }

    /**
     * @param {HTMLElement} box
     * @param {CallNode | null} node
     */
    #place(box, node) {
        const { start, span } = this.#scene;
        box.hidden = node === null || span === 0;
        if (node === null || box.hidden) return;
        const left = Math.max((node.start - start) / span, 0);
        const right = Math.min((node.end - start) / span, 1);
        box.style.left = `${100 * left}%`;
        box.style.width = `${100 * Math.max(right - left, 0)}%`;
        box.style.top = `${node.depth * ROW_HEIGHT}px`;
        box.style.height = `${ROW_HEIGHT - 1}px`;
    }

    /** @param {MouseEvent} event */
    #nodeAt(event) {
        const { root, start, span, top } = this.#scene;
        const bounds = this.#canvas.getBoundingClientRect();
        const across = Math.max(event.clientX + 0.5 - bounds.left, 0) / bounds.width;
        const depth = Math.floor((event.clientY - bounds.top + top) / ROW_HEIGHT);
        return span > 0 ? root.descendantAt(start + span * across, depth) : null;
    }

    /** @param {MouseEvent | null} event */
    #hover(event) {
        const tooltip = this.#tooltip;
        const isZooming = this.#scene.span !== this.zoomed.width;
        const node = event && !isZooming ? this.#nodeAt(event) : null;
        if (node && node !== this.#hovered)
            fill(tooltip, html("b", "", node.name), factList(this.#scene.lens.factsOf(node)));
        this.#pointer = event;
        this.#hovered = node;
        this.#place(this.#hoverBox, node);
        this.#canvas.classList.toggle("pointing", node !== null);
        tooltip.hidden = node === null;
        if (event === null || node === null) return;

        const { clientWidth, clientHeight } = document.documentElement;
        const x = Math.min(event.clientX + 14, clientWidth - tooltip.offsetWidth - 8);
        const below = event.clientY + 20;
        const fits = below + tooltip.offsetHeight < clientHeight;
        const y = fits ? below : event.clientY - 14 - tooltip.offsetHeight;
        tooltip.style.translate = `${Math.max(x, 0)}px ${Math.max(y, 0)}px`;
    }

    /** @param {CallNode | null | undefined} node */
    #moveTo(node) {
        const { zoomed } = this.#scene;
        if (!node) return;
        if (zoomed.lineage().includes(node) || node.lineage().includes(zoomed)) this.#select(node);
        else this.zoom(node);
    }

    /** @param {KeyboardEvent} event */
    #onKey(event) {
        const { cursor, zoomed } = this;
        /** @type {Record<string, () => void>} */
        const actions = {
            ArrowUp: () => this.#moveTo(cursor.parent),
            ArrowDown: () => this.#moveTo(zoomed.lineage()[cursor.depth + 1] ?? cursor.children[0]),
            ArrowLeft: () => this.#moveTo(cursor.neighbor(-1)),
            ArrowRight: () => this.#moveTo(cursor.neighbor(1)),
            Enter: () => this.zoom(cursor),
            Backspace: () => this.zoom(zoomed.parent ?? zoomed),
        };
        if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in actions)) return;
        event.preventDefault();
        this.#hover(null);
        actions[event.key]();
    }
}
