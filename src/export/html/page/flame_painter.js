// Draws one picture of a call tree.

import { isDark, NEUTRAL } from "./colors.js";
import { brief } from "./names.js";
import { entryOf } from "./sums.js";

export const ROW_HEIGHT = 19;

/** Narrower frames are drawn together, as an outline of their stacks. In pixels. */
const LEAST_FRAME = 2;
const LEAST_LABELLED = 32;
const LABEL_MARGIN = 4;

/** @type {Record<"text" | "textOnColor" | "outline" | "match", Color>} */
const INKS = {
    text: ["#1b1e24", "#e6e8ec"],
    textOnColor: ["#1b1e24", "#0c0e11"],
    outline: ["#e9ebef", "#2b3038"],
    match: ["#d6127d", "#ff6fb5"],
};

/**
 * @typedef {object} Scene
 * @property {CallNode} root
 * @property {CallNode} zoomed
 * @property {Lens} lens
 * @property {Set<Func> | null} matches Null while nothing is sought.
 * @property {number} start What is at the left edge, in the unit of the widths.
 * @property {number} span What the canvas is wide, likewise.
 * @property {number} top How far it is scrolled, in pixels.
 */

/** @type {Map<string, {text: string, width: number}[]>} */
const measuredNames = new Map();

class Painter {
    /** @type {[x: number, y: number, width: number][]} Of matches in narrow frames. */
    marks = [];

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Scene} scene
     * @param {number} width
     * @param {number} height
     */
    constructor(context, scene, width, height) {
        this.context = context;
        this.scene = scene;
        this.width = width;
        this.height = height;
        this.scale = width / scene.span;
        this.theme = isDark() ? 1 : 0;
    }

    /** @param {number} position */
    xOf(position) {
        const x = Math.min(Math.max((position - this.scene.start) * this.scale, 0), this.width);
        return Math.round(x * devicePixelRatio) / devicePixelRatio;
    }

    /** @param {number} depth */
    yOf(depth) {
        return depth * ROW_HEIGHT - this.scene.top;
    }

    paint() {
        const { root, start, span } = this.scene;
        const pending = [root];
        for (let node = pending.pop(); node; node = pending.pop()) {
            if (this.yOf(node.depth + 1) > 0) this.frame(node);
            if (this.yOf(node.depth + 1) >= this.height) continue;
            const narrow = [];
            for (const child of node.children) {
                if (child.start >= start + span) break;
                if (child.end <= start) continue;
                if (child.width * this.scale >= LEAST_FRAME) pending.push(child);
                else narrow.push(child);
            }
            this.outline(narrow);
        }
        this.paintMarks();
        for (
            let y = ROW_HEIGHT - 1 - (this.scene.top % ROW_HEIGHT);
            y < this.height;
            y += ROW_HEIGHT
        )
            this.context.clearRect(0, y, this.width, 1);
    }

    /** @param {CallNode} node */
    frame(node) {
        const { context, scene } = this;
        const x = this.xOf(node.start);
        const y = this.yOf(node.depth);
        const room = this.xOf(node.end) - x;
        const width = room - (room > 4 ? 1 : 0);
        const found = node.func !== null && scene.matches?.has(node.func) === true;
        const faded = scene.matches ? !found : node.depth < scene.zoomed.depth;

        node.color ??= scene.lens.colorOf(node);
        context.globalAlpha = faded ? 0.28 : 1;
        context.fillStyle = node.color[this.theme];
        context.fillRect(x, y, width, ROW_HEIGHT - 1);
        if (found) {
            const thickness = width < LEAST_LABELLED ? ROW_HEIGHT - 1 : 2;
            context.fillStyle = INKS.match[this.theme];
            context.fillRect(x, y + ROW_HEIGHT - 1 - thickness, width, thickness);
        }
        if (width < LEAST_LABELLED) return;
        const most = width - 2 * LABEL_MARGIN;
        context.globalAlpha = faded ? 0.8 : 1;
        context.fillStyle =
            INKS[faded || node.color === NEUTRAL ? "text" : "textOnColor"][this.theme];
        context.fillText(this.fitted(node, most), x + LABEL_MARGIN, y + 13, most);
    }

    /**
     * @param {CallNode} node
     * @param {number} room
     */
    fitted({ name, func }, room) {
        const label = func?.label ?? name;
        const forms = entryOf(measuredNames, name, () =>
            [name, label, brief(label)].map((text) => ({
                text,
                width: this.context.measureText(text).width,
            })),
        );
        const fitting = forms.find(({ width }) => width <= room);
        if (fitting) return fitting.text;
        const { text: short, width: shortWidth } = forms[2];
        const characters = [...short];
        const kept = Math.max(Math.floor((characters.length * (room - 10)) / shortWidth), 1);
        // A qualified name says most at its end.
        if (short.includes("::")) return `…${characters.slice(-kept).join("")}`;
        return `${characters.slice(0, kept).join("")}…`;
    }

    /**
     * Draws siblings in columns that are as deep as their stacks are on average, with a mark where
     * one hides a match.
     * @param {CallNode[]} nodes
     */
    outline(nodes) {
        const { context } = this;
        context.globalAlpha = 1;
        for (let next = 0; next < nodes.length; ) {
            const { start, depth } = nodes[next];
            let width = 0;
            let area = 0;
            let matchDepth = 0;
            for (; next < nodes.length && width * this.scale < LEAST_FRAME; next++) {
                width += nodes[next].width;
                area += nodes[next].area;
                if (this.scene.matches) matchDepth ||= nodes[next].matchDepth();
            }
            const x = this.xOf(start);
            const room = this.xOf(start + width) - x;
            const rows = Math.round(area / width) - depth + 1;
            if (room > 0) {
                context.fillStyle = INKS.outline[this.theme];
                context.fillRect(x, this.yOf(depth), room, rows * ROW_HEIGHT - 1);
            }
            if (matchDepth > 0) this.marks.push([x, this.yOf(matchDepth), Math.max(room, 1)]);
        }
    }

    /** These come last, since they are wider than what they stand for. */
    paintMarks() {
        this.context.globalAlpha = 1;
        this.context.fillStyle = INKS.match[this.theme];
        for (const [x, y, width] of this.marks)
            this.context.fillRect(Math.min(x, this.width - width), y, width, ROW_HEIGHT - 1);
    }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function paintFlames(canvas, scene) {
    const { clientWidth, clientHeight } = canvas;
    const context = canvas.getContext("2d");
    // Setting the size also clears it.
    canvas.width = Math.round(clientWidth * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    if (!context || scene.span <= 0) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    // Without ligatures, some of which make "0×7" of an address.
    Object.assign(context, { textRendering: "optimizeSpeed" });
    new Painter(context, scene, clientWidth, clientHeight).paint();
}
