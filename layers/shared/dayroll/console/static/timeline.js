// A membership's statuses, terms and freezes on one axis of dates.

import { dateOf, dayNumber } from "./dates.js";
import { h } from "./dom.js";

const FURTHEST_DAYS = 3 * 366; // A date further from today would flatten the rest, so it runs off the edge.

export function timeline(record) {
  const today = dayNumber(record.standing.on);
  const statuses = record.timeline.filter((s) => s.first).map((s) => [s.first, s.last, s.status, s.status]);
  const terms = record.terms.map((t) => [t.starts_on, t.ends_on, "term", t.term_id]);
  const freezes = record.freezes.map((f) => [f.starts_on, f.ends_on, "frozen", "freeze"]);
  const days = [...statuses, ...terms, ...freezes].flatMap((span) => span.slice(0, 2)).filter(Boolean).map(dayNumber);
  const near = [today, ...days.filter((day) => Math.abs(day - today) <= FURTHEST_DAYS)];
  const margin = Math.max(7, Math.round((Math.max(...near) - Math.min(...near)) * 0.06));
  const [start, end] = [Math.min(...near) - margin, Math.max(...near) + margin];
  const percent = (day) => 100 * Math.min(1, Math.max(0, (day - start) / (end - start)));

  function block([first, last, kind, name]) {
    const [from, to] = [percent(dayNumber(first)), last ? percent(dayNumber(last) + 1) : 100];
    const attributes = { class: `span ${kind}`, style: `left: ${from}%; width: ${to - from}%` };
    return to > from && h("div", { ...attributes, title: `${name}: ${first} to ${last ?? "no end"}` }, h("span", {}, name));
  }

  const lanes = (title, spans) =>
    spans.length > 0 && h("div", {}, h("small", {}, title), apart(spans).map((lane) => h("div", { class: "lane" }, lane.map(block))));

  return h("div", { class: "timeline", role: "img", "aria-label": "Timeline" },
    h("div", { class: "today", style: `left: ${percent(today + 0.5)}%` }, h("small", {}, "today")),
    lanes("Status", statuses), lanes("Terms", terms), lanes("Freezes", freezes),
    h("div", { class: "axis" }, [start, (start + end) >> 1, end].map((day) => h("small", {}, dateOf(day)))));
}

/** Spans that overlap go on lanes of their own. */
function apart(spans) {
  const lanes = [];
  for (const span of spans.toSorted(([a], [b]) => a.localeCompare(b))) {
    const free = lanes.find((lane) => (lane.at(-1)[1] ?? "9999") < span[0]);
    if (free) free.push(span);
    else lanes.push([span]);
  }
  return lanes;
}
