// The two drawings. Positions are percentages, so they stretch while their text keeps its size.

import { dateOf, dayNumber, short } from "./dates.js";
import { badge, h, svg } from "./dom.js";

const percent = (share) => `${(100 * share).toFixed(3)}%`;

/** A bar for each of `nights`: {date, value}. A null value is a night with no sweep. */
export function bars(nights, label) {
  const most = Math.max(1, ...nights.map((night) => night.value));
  const step = 1 / nights.length;
  return svg("svg", { class: "chart", height: 170, role: "img", "aria-label": label },
    svg("line", { x1: 0, x2: "100%", y1: 146, y2: 146, class: "axis" }),
    nights.map(({ date, value }, n) => {
      const [height, middle] = [(124 * value) / most, percent((n + 0.5) * step)];
      return svg("g", {},
        svg("title", {}, `${date}: ${value ?? "no sweep"}`),
        svg("rect", { x: percent((n + 0.18) * step), width: percent(0.64 * step), y: 146 - height, height, rx: 2, class: "bar" }),
        svg("text", { x: middle, y: 140 - height, "text-anchor": "middle" }, `${value ?? "–"}`),
        n % 3 === 2 && svg("text", { x: middle, y: 164, "text-anchor": "middle" }, short(date)));
    }));
}

/** Status, terms and freezes on one axis of dates, with today marked. */
export function timeline(record) {
  const today = dayNumber(record.standing.on);
  const stretches = record.timeline.filter((stretch) => stretch.first);
  const spans = [...record.terms, ...record.freezes].flatMap((s) => [s.starts_on, s.ends_on]);
  const days = [today, ...[...spans, ...stretches.map((s) => s.first)].filter(Boolean).map(dayNumber)];
  const margin = Math.max(3, Math.round((Math.max(...days) - Math.min(...days)) * 0.06));
  const [start, end] = [Math.min(...days) - margin, Math.max(...days) + margin];
  const place = (day) => (day - start) / (end - start);

  function block(y, first, last, kind, name) {
    const [from, to] = [place(dayNumber(first)), last ? place(dayNumber(last) + 1) : 1];
    return svg("svg", { x: percent(from), width: percent(to - from), y, height: 28, class: `block ${kind}` },
      svg("title", {}, `${name}: ${first} to ${last ?? "no end"}`),
      svg("rect", { width: "100%", height: 28, rx: 4 }),
      (to - from) * Math.min(innerWidth - 60, 1100) > 8 * Math.min(name.length, 12) + 6 && svg("text", { x: 6, y: 18 }, name));
  }

  // Terms that overlap go on lanes of their own.
  const laneEnds = [];
  const terms = record.terms.map((term) => {
    const free = laneEnds.findIndex((last) => last < term.starts_on);
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = term.ends_on ?? "9999";
    return block(96 + 32 * lane, term.starts_on, term.ends_on, "term", term.term_id);
  });
  const freezesAt = 118 + 32 * Math.max(1, laneEnds.length);
  const bottom = freezesAt + (record.freezes.length ? 38 : -12);
  const caption = (y, text) => svg("text", { x: 0, y }, text);
  const now = percent(place(today + 0.5));

  return [
    svg("svg", { class: "chart", height: bottom + 22, role: "img", "aria-label": "Timeline" },
      svg("line", { x1: now, x2: now, y1: 18, y2: bottom, class: "today" }),
      svg("text", { x: now, y: 12, "text-anchor": "middle" }, "today"),
      caption(36, "Status"), stretches.map((s) => block(42, s.first, s.last, s.status, s.status)),
      caption(90, "Terms"), terms,
      record.freezes.length > 0 && caption(freezesAt - 6, "Freezes"),
      record.freezes.map((f) => block(freezesAt, f.starts_on, f.ends_on, "frozen", "freeze")),
      svg("line", { x1: 0, x2: "100%", y1: bottom, y2: bottom, class: "axis" }),
      ["start", "middle", "end"].map((anchor, n) =>
        svg("text", { x: percent(n / 2), y: bottom + 16, "text-anchor": anchor },
          dateOf(Math.round(start + ((end - start) * n) / 2))))),
    h("ul", { class: "legend" },
      stretches.slice(-8).map((s) => h("li", {}, badge(s.status), `from ${s.first}`))),
  ];
}
