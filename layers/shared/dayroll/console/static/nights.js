// How a night's state is drawn: by a mark and a word, as well as by colour.

import { dayPath } from "./address.js";
import { h } from "./dom.js";

const MARKS = {
  done: "✓", "catch-up": "»", running: "…", waiting: "◷", retrying: "↻",
  partial: "½", missed: "✕", paused: "II", skipped: "–",
};

/** Of a row of nights, only the last is a stop for the Tab key. A day's page links to its neighbours. */
export function cell(tenant, { business_date, state }, { isLast, isStale }) {
  const label = `${business_date}: ${state}${isStale ? ", stale" : ""}`;
  const attributes = { href: `#${dayPath(tenant, business_date)}`, title: label, "aria-label": label };
  return h("a", { ...attributes, class: `night ${state}${isStale ? " has-stale" : ""}`, tabindex: !isLast && -1 }, MARKS[state]);
}

export const legend = () =>
  h("ul", { class: "legend" },
    Object.entries(MARKS).map(([state, mark]) =>
      h("li", {}, h("span", { class: `night ${state}`, "aria-hidden": "true" }, mark), state)));
