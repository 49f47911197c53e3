// The page of one profile.

import { frameAt } from "./call_tree.js";
import { Palette } from "./colors.js";
import { countersCard } from "./counters.js";
import { fill, html } from "./dom.js";
import { Filters } from "./filters.js";
import { FlameGraph } from "./flame_graph.js";
import { healthCard, notices, originOf, partTiles, summaryTiles } from "./health.js";
import { placesCard, residentCard } from "./heap.js";
import { dataCard, functionsCard, hotLines, linesCard, meanLatency } from "./hot_spots.js";
import { labelsCard } from "./labels.js";
import { showPage } from "./layout.js";
import { liveControls } from "./live.js";
import { deadlockNotices, nowCard } from "./now.js";
import { ScopesCard } from "./scopes.js";
import { SlowCards } from "./slow.js";
import { sourceCard } from "./source.js";
import { leafOf, ranked, sumOf, weightOf } from "./sums.js";
import { processesCard, threadsCard } from "./threads.js";
import { TimeAxisCard } from "./time_axis.js";
import { amount, baseName, count, digits, percent, placeOf, quotient } from "./words.js";

/**
 * Where a frame's code is.
 * @param {CallNode} node
 * @returns {Fact[]}
 */
function codeFacts({ func, walks, depth }) {
    if (func === null) return [];
    const frames = walks.map((walk) => ({ frame: frameAt(walk, depth), weight: walk.width }));
    const [line] = hotLines(frames);
    const inlined = frames.every(({ frame }) => frame.inlined) ? ", inlined" : "";
    /** @type {Fact[]} */
    const facts = func.module ? [["Module", func.module.name + inlined]] : [];
    if (line) facts.push(["Hottest line", placeOf(line.frame)]);
    return facts;
}

/**
 * @param {Palette} palette
 * @param {Stack[]} stacks Those of one event, of which every share is a part.
 * @returns {Lens}
 */
export function weightLens(palette, stacks) {
    const whole = weightOf(stacks);
    const wordOf = (/** @type {number} */ weight) =>
        `${percent(quotient(weight, whole))} · ${amount(weight, stacks[0].event.unit)}`;
    return {
        widthOf: (stack) => stack.weight,
        colorOf: (node) => palette.of(node.func),
        legend: palette.legend,
        factsOf(node) {
            const latency = meanLatency(node.stacks());
            /** @type {Fact[]} */
            const facts = [["Total", wordOf(node.width)]];
            if (node.func) facts.push(["Self", wordOf(weightOf(node.ownStacks()))]);
            facts.push(["Samples", count(sumOf(node.walks, ({ stack }) => stack.samples))]);
            if (latency !== null) facts.push(["Latency", `${digits(latency)} cycles`]);
            return [...facts, ...codeFacts(node)];
        },
    };
}

/** @param {Profile} profile */
function paletteFor({ stacks, functions }) {
    const hottest = ranked(stacks, (stack) => leafOf(stack).func.module).map(({ key }) => key);
    return new Palette([
        ...new Set([...hottest, ...functions.flatMap(({ module }) => module ?? [])]),
    ]);
}

/**
 * Two cards side by side, where there is room.
 * @param {{element: HTMLElement}} first
 * @param {{element: HTMLElement}} second
 */
function pair(first, second) {
    second.element.dataset.minor = "";
    return html("div", "pair", first.element, second.element);
}

/**
 * The cards that show samples, following the filters.
 * @param {Profile} profile
 * @param {Filters} filters
 * @param {Palette} palette
 */
function sampleCards(profile, filters, palette) {
    const flame = new FlameGraph("Flame graph", profile.functions, weightLens(palette, []));
    const source = sourceCard(profile);
    const pick = (/** @type {Func} */ func) => {
        source.turnTo(func);
        flame.merge(func);
    };
    const functions = functionsCard(profile.functions, palette, pick);
    const lines = linesCard(pick);
    const places = placesCard(pick);
    const variables = dataCard("Variables");
    const mappings = dataCard("Mappings");
    const labels = labelsCard(profile.stacks, (label) => filters.chooseLabel(label));

    variables.element.dataset.minor = "";
    return {
        flame,
        /** @param {Stack[]} stacks */
        show(stacks) {
            flame.show(stacks, weightLens(palette, stacks));
            for (const table of [places, functions, lines, source, variables, mappings, labels])
                table.show(stacks);
        },
        places: places.element,
        tables: [
            labels.keys.length > 0 && labels.element,
            pair(functions, lines),
            source.element,
            pair(variables, mappings),
        ],
    };
}

/** @param {Profile} profile */
export function showReport(profile) {
    const { data, stacks, scopes } = profile;
    const filters = new Filters({
        ...profile,
        events: data.events,
        scopes:
            stacks.length > 0 ? scopes.map((scope) => ({ path: scope.path, scopes: [scope] })) : [],
        moreOwners: [
            ...data.threads.map(({ name, process }) => ({ thread: name, process })),
            ...scopes.flatMap((scope) => scope.data.shares),
        ],
    });
    const palette = paletteFor(profile);
    const samples = stacks.length > 0 ? sampleCards(profile, filters, palette) : null;
    const slow = scopes.some((scope) => scope.data.slow_threshold_ns !== null)
        ? new SlowCards(profile, filters, (shown) => weightLens(palette, shown))
        : null;
    const flame = samples?.flame ?? null;
    const timeAxis = data.axis && new TimeAxisCard(profile, data.axis, filters);
    const now = data.now && nowCard(data.now, profile.activities);
    const summary = html("dl", "tiles summary");
    const threads = threadsCard(data, (name) => {
        filters.chooseThread(name);
        flame?.reveal();
    });
    const scopeTree = new ScopesCard(profile, filters, {
        onFunction: (func) => flame?.merge(func),
        onScope(scope) {
            filters.chooseScope(scope);
            flame?.reveal();
        },
    });

    filters.follow(() => {
        const { event, span, isNarrowed } = filters;
        const kept = filters.apply(stacks);
        const isPart = event && (isNarrowed || span);
        samples?.show(kept);
        fill(
            summary,
            ...(isPart
                ? partTiles(event, kept, timeAxis?.chosenNs ?? data.duration_ns)
                : summaryTiles(data, event)),
        );
        scopeTree.refresh();
        slow?.refresh();
        timeAxis?.refresh();
        threads.show(filters);
    });
    flame?.followAddress();
    showPage({
        title: baseName(data.program),
        subtitle: originOf(data),
        filters: filters.element,
        flame,
        content: [
            data.is_served && liveControls(),
            data.incident !== null &&
                html("p", "notice alarm", html("b", "", "Incident"), ` ${data.incident}`),
            ...(data.now ? deadlockNotices(data.now) : []),
            summary,
            ...notices(data),
            data.incident !== null && now,
            timeAxis?.element ?? null,
            flame?.element ?? null,
            samples?.places ?? null,
            data.resident.length > 0 && residentCard(data),
            scopes.length > 0 && scopeTree.element,
            ...(slow?.elements ?? []),
            ...(samples?.tables ?? []),
            data.counters.length > 0 && countersCard(data),
            data.incident === null && now,
            data.by_process.length > 1 &&
                processesCard(data, (name) => {
                    filters.chooseProcess(name);
                    flame?.reveal();
                }),
            data.threads.length > 0 && threads.element,
            data.events.length > 0 && healthCard(profile),
        ],
    });
}
