// How a night's state is drawn: by a mark and a word, as well as by colour.

import { path } from "./api.js";
import { h } from "./dom.js";

const MARKS = {
  done: "✓", "catch-up": "»", running: "…", waiting: "◷", retrying: "↻",
  partial: "½", missed: "✕", paused: "II", skipped: "–",
};

export function cell(tenant, { business_date, state }) {
  const label = `${business_date}: ${state}`;
  const href = `#${path`/workspaces/${tenant}/days/${business_date}`}`;
  return h("a", { class: `night ${state}`, href, title: label, "aria-label": label }, MARKS[state]);
}

export const legend = () =>
  h("ul", { class: "legend" },
    Object.entries(MARKS).map(([state, mark]) =>
      h("li", {}, h("span", { class: `night ${state}`, "aria-hidden": "true" }, mark), state)));

export function trouble(schedule) {
  if (schedule.closed) return "Closed";
  if (schedule.paused) return `Paused: ${schedule.paused.reason}`;
  if (schedule.braked_through) return `Braked, or locked out after an amnesty, through ${schedule.braked_through}`;
  return schedule.error ?? (schedule.ok ? "" : "Behind schedule");
}
