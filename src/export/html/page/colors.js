// The colours of frames, and the choice between light and dark.

import { button } from "./dom.js";
import { entryOf } from "./sums.js";

/**
 * Light enough for dark text in either theme, since a dark orange is brown.
 * @param {number} hue
 * @param {number} chroma
 * @param {number} strength From 0, near the background, to 1.
 * @returns {Color}
 */
export function tone(hue, chroma, strength) {
    return [
        `oklch(${0.92 - 0.18 * strength} ${chroma} ${hue})`,
        `oklch(${0.66 + 0.12 * strength} ${chroma} ${hue})`,
    ];
}

/** @type {Color} */
export const NEUTRAL = ["#dde1e7", "#3b414c"];

const PROGRAM_HUE = 62;
const KERNEL_HUE = 312;
const LIBRARY_HUES = [245, 150, 195, 278, 0, 110];

/** @param {string} text From 0 to 1. */
function hashOf(text) {
    let hash = 0;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return ((hash >>> 8) % 8) / 7;
}

/** A hue for each module, in shades that tell neighbouring functions apart. */
export class Palette {
    /** @type {Map<Module, number>} */
    #hues = new Map();
    /** @type {Map<Func, Color>} */
    #colors = new Map();

    /** @param {Module[]} modules The hottest first, since they get hues of their own. */
    constructor(modules) {
        let libraries = 0;
        for (const module of modules) {
            if (module.kind === "kernel") this.#hues.set(module, KERNEL_HUE);
            else if (module.kind === "executable") this.#hues.set(module, PROGRAM_HUE);
            else if (libraries < LIBRARY_HUES.length)
                this.#hues.set(module, LIBRARY_HUES[libraries++]);
        }
        /** @type {[string, Color][]} */
        this.legend = [...this.#hues.keys()].map((module) => [module.name, this.ofModule(module)]);
        if (this.#hues.size < modules.length) this.legend.push(["other", NEUTRAL]);
    }

    /**
     * @param {Module | null} module
     * @param {number} shade
     */
    ofModule(module, shade = 0.5) {
        const hue = module ? this.#hues.get(module) : undefined;
        if (hue === undefined) return NEUTRAL;
        const chroma = hue === PROGRAM_HUE ? 0.115 : hue === KERNEL_HUE ? 0.1 : 0.075;
        return tone(hue + 16 * (0.5 - shade), chroma, 0.35 + 0.3 * shade);
    }

    /** @param {Func | null} func */
    of(func) {
        if (func === null) return NEUTRAL;
        return entryOf(this.#colors, func, () => this.ofModule(func.module, hashOf(func.name)));
    }
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
    const chosen = document.documentElement.style.colorScheme;
    return chosen ? chosen === "dark" : systemIsDark.matches;
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
    systemIsDark.addEventListener("change", listener);
    addEventListener("theme", listener);
}

export function themeButton() {
    const label = "Switch between light and dark";
    return button(null, { class: "theme", title: label, "aria-label": label }, () => {
        document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
        dispatchEvent(new Event("theme"));
    });
}
