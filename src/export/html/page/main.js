// Runs last: embed.sh joins the modules into one script, in which nothing else runs on loading.

import { decodeProfile, parsePage } from "./decode.js";
import { showDiff } from "./diff.js";
import { showReport } from "./report.js";

function main() {
    const { profiles, diff } = parsePage(document.getElementById("data")?.textContent ?? "");
    addEventListener("hashchange", () => location.reload());
    if (diff) showDiff(profiles.map(decodeProfile), diff);
    else showReport(decodeProfile(profiles[0]));
}

try {
    main();
} catch (error) {
    document.body.textContent = `This report cannot be shown. Was the file cut short? (${error})`;
    throw error;
}
