// Stacks merged into a tree. A node finds its children when they are first asked for, so the work
// follows what is wide enough to be seen, and not the size of the profile.

import { entryOf } from "./sums.js";

/**
 * @typedef {object} Walk The part of a stack that a tree shows, in the tree's direction.
 * @property {Stack} stack
 * @property {number} first The index of the frame that is shown at depth 1.
 * @property {number} step
 * @property {number} length
 * @property {number} width
 * @property {number} matchDepth Of its deepest frame that the search matches, or 0.
 */

/**
 * @param {Walk} walk
 * @param {number} depth
 */
export function frameAt(walk, depth) {
    return walk.stack.frames[walk.first + walk.step * (depth - 1)];
}

export class CallNode {
    /** @type {Walk[]} Those that pass through it. */
    walks = [];
    /** Its place, in the unit of the widths. */
    start = 0;
    width = 0;
    /** The depth of its deepest descendant. */
    reach = 0;
    /** The sum of its walks' lengths times their widths. */
    area = 0;
    /** @type {Color | null} For the painter. */
    color = null;
    /** @type {CallNode[] | null} */
    #children = null;

    /**
     * @param {Func | null} func The root has none.
     * @param {CallNode | null} parent
     */
    constructor(func, parent) {
        this.func = func;
        this.parent = parent;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
    }

    get name() {
        return this.func?.name ?? "all";
    }

    get end() {
        return this.start + this.width;
    }

    /** @returns {CallNode} */
    get root() {
        return this.lineage()[0];
    }

    /** Widest first. */
    get children() {
        this.#children ??= this.#split();
        return this.#children;
    }

    /** @param {Walk} walk */
    add(walk) {
        this.walks.push(walk);
        this.width += walk.width;
        this.area += walk.width * walk.length;
        if (walk.length > this.reach) this.reach = walk.length;
    }

    #split() {
        /** @type {Map<Func, CallNode>} */
        const byFunction = new Map();
        /** @type {CallNode | null} */
        let child = null;
        for (const walk of this.walks) {
            if (walk.length === this.depth) continue;
            const { func } = frameAt(walk, this.depth + 1);
            // The stacks come sorted, so most go where the last one went.
            if (child === null || child.func !== func)
                child = entryOf(byFunction, func, () => new CallNode(func, this));
            child.add(walk);
        }
        const children = [...byFunction.values()].filter(({ width }) => width > 0);
        let start = this.start;
        for (const next of children.sort((a, b) => b.width - a.width)) {
            next.start = start;
            start += next.width;
        }
        return children;
    }

    /** The root first, and itself last. */
    lineage() {
        /** @type {CallNode[]} */
        const nodes = [this];
        for (let node = this.parent; node; node = node.parent) nodes.push(node);
        return nodes.reverse();
    }

    stacks() {
        return this.walks.map((walk) => walk.stack);
    }

    /** Those of its stacks that were sampled in this very frame. */
    ownStacks() {
        const own = (/** @type {Walk} */ { stack, first, step }) =>
            first + step * (this.depth - 1) === stack.frames.length - 1;
        return this.walks.filter(own).map((walk) => walk.stack);
    }

    /**
     * @param {number} position
     * @param {number} depth
     */
    descendantAt(position, depth) {
        /** @type {CallNode | undefined} */
        let node = this;
        while (node && node.depth < depth)
            node = node.children.find((child) => position < child.end);
        return node ?? null;
    }

    /**
     * The node that has the same path as one of another tree, or as much of it as there is.
     * @param {CallNode} other
     */
    counterpartOf(other) {
        /** @type {CallNode} */
        let node = this;
        for (const { func } of other.lineage().slice(1)) {
            const child = node.children.find((candidate) => candidate.func === func);
            if (!child) break;
            node = child;
        }
        return node;
    }

    /**
     * The nearest node of the same depth on one side, as far as cousins go.
     * @param {1 | -1} side
     * @returns {CallNode | null}
     */
    neighbor(side) {
        const siblings = this.parent?.children ?? [];
        const sibling = siblings[siblings.indexOf(this) + side];
        if (sibling) return sibling;
        for (let aunt = this.parent?.neighbor(side); aunt; aunt = aunt.neighbor(side))
            if (aunt.children.length > 0) return aunt.children.at(side > 0 ? 0 : -1) ?? null;
        return null;
    }

    /** The depth of some match in it or below it, or 0. */
    matchDepth() {
        const holds = (/** @type {Walk} */ walk) => walk.width > 0 && walk.matchDepth >= this.depth;
        return this.walks.find(holds)?.matchDepth ?? 0;
    }
}

/**
 * @param {Stack[]} stacks
 * @param {Lens} lens
 * @param {boolean} inverted From the leaves to their callers.
 * @param {Func | null} focus Only what it calls, or if inverted, what calls it.
 */
export function buildTree(stacks, lens, inverted, focus) {
    const root = new CallNode(null, null);
    const step = inverted ? -1 : 1;
    for (const stack of stacks) {
        const { frames } = stack;
        let first = inverted ? frames.length - 1 : 0;
        let length = frames.length;
        for (; focus && length > 0 && frames[first].func !== focus; length--) first += step;
        if (length > 0)
            root.add({ stack, first, step, length, width: lens.widthOf(stack), matchDepth: 0 });
    }
    return root;
}

/**
 * Notes in each walk where it matches, and returns the width of those that do.
 * @param {CallNode} root
 * @param {Set<Func>} matches
 */
export function markMatches(root, matches) {
    let width = 0;
    for (const walk of root.walks) {
        let depth = matches.size > 0 ? walk.length : 0;
        while (depth > 0 && !matches.has(frameAt(walk, depth).func)) depth--;
        walk.matchDepth = depth;
        if (depth > 0) width += walk.width;
    }
    return width;
}

/**
 * The outermost matches, from left to right. They must have been marked.
 * @param {CallNode} root
 * @param {Set<Func>} matches
 * @returns {Generator<CallNode, void>}
 */
export function* matchingNodes(root, matches) {
    const pending = [root];
    for (let node = pending.pop(); node; node = pending.pop()) {
        if (node.func && matches.has(node.func)) yield node;
        else
            for (const child of [...node.children].reverse())
                if (child.matchDepth() > 0) pending.push(child);
    }
}
