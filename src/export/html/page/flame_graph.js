// A flame graph with its controls. It knows nothing of the page around it, which may hold several.

import { recalled, remember, tokenOf } from "./address.js";
import { buildTree, markMatches, matchingNodes } from "./call_tree.js";
import { button, card, factList, fill, html, searchBox, segments, swatch } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { finderOf, spellingsOf } from "./names.js";
import { percent, quotient } from "./words.js";

/** @type {Fact[]} */
const FLAME_KEYS = [
    ["← ↑ ↓ →", "move from frame to frame"],
    ["Enter", "zoom to the frame"],
    ["Backspace", "zoom out one level"],
    ["Esc", "undo the zoom, then the merging, then the search"],
    ["m", "merge all calls of the frame's function"],
    ["i", "invert"],
    ["/", "search"],
    ["n  N", "go to the next or the previous match"],
];

export class FlameGraph {
    /** @type {Stack[]} */
    #stacks = [];
    #inverted = false;
    #isInAddress = false;
    /** @type {Func | null} */
    #merged = null;
    /** @type {Set<Func> | null} */
    #matches = null;
    /** @type {{seen: CallNode[], rest: Iterator<CallNode, void>, at: number} | null} */
    #tour = null;

    #direction = segments(
        "Direction",
        [
            ["Top down", "From the roots to what they call"],
            ["Inverted", "From the functions that were running to their callers (i)"],
        ],
        (index) => {
            this.#inverted = index === 1;
            this.#rebuild(false);
        },
    );
    #search = searchBox("Search frames", (find) => this.#onSearch(find));
    #found = html("output", "found");
    #chip = button(null, { class: "chip", title: "Show all stacks again" }, () => this.merge(null));
    #reset = button("Reset zoom", { title: "Esc" }, () => this.#zoomOut());
    #mergeButton = button("Merge its calls", { title: "All its callees, or callers (m)" }, () =>
        this.merge(this.#view.cursor.func),
    );
    #status = html("div", { class: "status", "aria-live": "polite" });
    #legend = html("ul", "legend");
    #empty = html("p", "empty", "No samples match.");
    #functions;
    #lens;
    #view;

    /**
     * @param {string} title
     * @param {Func[]} functions All that its stacks may hold.
     * @param {Lens} lens
     * @param {...Content} tools More controls.
     */
    constructor(title, functions, lens, ...tools) {
        this.#functions = functions;
        this.#lens = lens;
        const nothing = buildTree([], lens, false, null);
        this.#view = new FlameView(title, nothing, lens, () => this.#showCursor());

        const keys = html("details", "keys", html("summary", "", "Keys"), factList(FLAME_KEYS));
        const finder = html("div", "finder", this.#found, this.#search);
        this.element = card(
            title,
            [this.#direction, ...tools, this.#chip, this.#reset, finder],
            this.#view.element,
            this.#empty,
            html("div", "selection", this.#status, this.#mergeButton),
            html("footer", "", this.#legend, keys),
        );
        this.element.classList.add("flame");
        this.element.addEventListener("keydown", (event) => this.onKey(event));
    }

    /**
     * Keeps the zoom, as far as the new stacks have its path.
     * @param {Stack[]} stacks
     * @param {Lens} lens
     */
    show(stacks, lens) {
        this.#stacks = stacks;
        this.#lens = lens;
        fill(
            this.#legend,
            ...lens.legend.map(([name, color]) => html("li", "", swatch(color), name)),
        );
        this.#rebuild(true);
    }

    /**
     * Makes one root of all the calls of a function.
     * @param {Func | null} func
     */
    merge(func) {
        this.#merged = func;
        this.#rebuild(false);
        this.reveal();
    }

    /** Takes its view from the address, and from now on keeps it there. It must have its stacks. */
    followAddress() {
        const [merged] = recalled("merge");
        this.#search.value = recalled("search")[0] ?? "";
        this.#onSearch(finderOf(this.#search.value));
        if (merged) {
            this.#merged = this.#functions.find(({ name }) => tokenOf(name) === merged) ?? null;
            this.#rebuild(false);
        }
        if (recalled("view")[0] === "inverted") this.#invert();
        let node = this.#view.zoomed;
        for (const token of recalled("zoom")[0]?.split(".") ?? []) {
            const child = node.children.find(({ name }) => tokenOf(name) === token);
            if (!child) break;
            node = child;
        }
        this.#view.show(node, this.#lens, this.#matches);
        this.#isInAddress = true;
    }

    #remember() {
        if (!this.#isInAddress) return;
        const path = this.#view.zoomed.lineage().slice(1);
        remember({
            view: [this.#inverted && "inverted"],
            merge: [this.#merged && tokenOf(this.#merged.name)],
            zoom: [path.map(({ name }) => tokenOf(name)).join(".") || null],
            search: [this.#search.value || null],
        });
    }

    #invert() {
        this.#direction.querySelectorAll("button")[this.#inverted ? 0 : 1].click();
    }

    reveal() {
        this.element.scrollIntoView({ block: "nearest" });
        this.#view.focus();
    }

    /** @param {boolean} keepZoom */
    #rebuild(keepZoom) {
        const root = buildTree(this.#stacks, this.#lens, this.#inverted, this.#merged);
        const zoomed = keepZoom ? root.counterpartOf(this.#view.zoomed) : root;
        this.#chip.hidden = this.#merged === null;
        fill(this.#chip, `${this.#inverted ? "Callers" : "Callees"} of ${this.#merged?.label}`);
        this.#empty.hidden = root.width > 0;
        this.#view.element.hidden = root.width === 0;
        this.#mark(root);
        this.#view.show(zoomed, this.#lens, this.#matches);
    }

    #showCursor() {
        const { cursor, zoomed } = this.#view;
        const facts = cursor.width > 0 && factList(this.#lens.factsOf(cursor));
        fill(this.#status, facts && html("b", { title: cursor.name }, cursor.name), facts);
        this.#mergeButton.disabled = cursor.func === null || cursor.func === this.#merged;
        this.#reset.disabled = zoomed.parent === null;
        this.#remember();
    }

    #zoomOut() {
        this.#view.zoom(this.#view.zoomed.root);
        this.#view.focus();
    }

    /** @param {Finder | null} find */
    #onSearch(find) {
        this.#matches = find && new Set(find(this.#functions, spellingsOf));
        this.#remember();
        this.#mark(this.#view.zoomed.root);
        this.#view.highlight(this.#matches);
    }

    /** @param {CallNode} root */
    #mark(root) {
        const matches = this.#matches;
        const width = matches ? markMatches(root, matches) : 0;
        const words = width > 0 ? `${percent(quotient(width, root.width))} match` : "No match";
        fill(this.#found, matches && words);
        this.#tour = matches && { seen: [], rest: matchingNodes(root, matches), at: -1 };
    }

    /** @param {1 | -1} step */
    #visitMatch(step) {
        const tour = this.#tour;
        if (tour === null) return;
        if (document.activeElement !== this.#search) this.reveal();
        tour.at = Math.max(tour.at + step, 0);
        if (tour.at === tour.seen.length) {
            const next = tour.rest.next();
            if (next.done) tour.at = 0;
            else tour.seen.push(next.value);
        }
        if (tour.seen.length > 0) this.#view.zoom(tour.seen[tour.at]);
    }

    #clearSearch() {
        this.#search.value = "";
        this.#onSearch(null);
        this.#view.focus();
    }

    #undo() {
        if (this.#view.zoomed.parent) this.#zoomOut();
        else if (this.#merged) this.merge(null);
        else this.#clearSearch();
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        /** @type {Record<string, () => void>} */
        const whileTyping = {
            Enter: () => this.#visitMatch(event.shiftKey ? -1 : 1),
            Escape: () => this.#clearSearch(),
        };
        /** @type {Record<string, () => void>} */
        const otherwise = {
            Escape: () => this.#undo(),
            "/": () => this.#search.select(),
            i: () => this.#invert(),
            m: () => this.#mergeButton.click(),
            n: () => this.#visitMatch(1),
            N: () => this.#visitMatch(-1),
        };
        const actions = event.target === this.#search ? whileTyping : otherwise;
        if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in actions)) return;
        event.preventDefault();
        actions[event.key]();
    }
}
