// The progress of each unfinished backfill, summed over the workspaces that were given it.

import { path } from "./api.js";
import { read, write } from "./data.js";
import { asks } from "./dialog.js";
import { h } from "./dom.js";
import { actions, count, dotted, number, panel, quiet, section } from "./widgets.js";

const MOST_SHOWN = 5;

export function backfills(schedules, every) {
  const workspacesOf = new Map();
  for (const s of schedules.filter((schedule) => !schedule.closed)) {
    for (const run of s.requests.filter((request) => request.kind === "backfill")) {
      const target = path`/schedules/${s.job}/occurrences/${run.run_id}`;
      workspacesOf.set(target, (workspacesOf.get(target) ?? 0) + 1);
    }
  }
  const largest = [...workspacesOf].sort((a, b) => b[1] - a[1]).slice(0, MOST_SHOWN).map(([target]) => target).sort();
  return largest.length > 0 && section("Backfills", null,
    h("div", {}, largest.map((target) => panel(read(target, { every }), (value) => progress(target, value)))),
    workspacesOf.size > MOST_SHOWN && quiet(`And ${workspacesOf.size - MOST_SHOWN} smaller ones, on their workspaces' pages.`));
}

function progress(target, p) {
  const total = p.done + p.failed + p.skipped + p.left;
  const cancel = asks("Cancel backfill", () => ({
    question: `Cancel this backfill of ${p.job} everywhere?`,
    consequence: `${count(p.left + p.failed, "date")} will not run. What it has done is kept.`,
    act: async () => `Cancelled it in ${count((await write("DELETE", target)).count, "workspace")}.`,
  }));
  return h("div", { class: "trouble", "data-key": target },
    h("div", {},
      h("p", {}, h("strong", {}, p.job), ` from ${p.first} to ${p.last}, in ${count(p.workspaces, "workspace")}`),
      h("progress", { max: total, value: p.done + p.skipped, "aria-label": `Backfill of ${p.job}` }),
      quiet(dotted(
        `${number(p.done)} of ${count(total, "date")} done`,
        p.failed > 0 && h("strong", { class: "alarm" }, `${number(p.failed)} stopped`),
        p.skipped > 0 && `${number(p.skipped)} skipped`,
        `${number(p.left)} left`))),
    actions(cancel));
}
