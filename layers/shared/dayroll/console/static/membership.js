// One membership: its standing, every period, term, freeze and credit, and its history.

import { membershipPath, personPath, workspacePath } from "./address.js";
import { read } from "./data.js";
import { addDays, dayNumber, daysFrom, inZone } from "./dates.js";
import { h } from "./dom.js";
import { endFreeze, endsCancelled, membershipActions, takeCreditBack } from "./membership_actions.js";
import { timeline } from "./timeline.js";
import { badge, count, dotted, heading, listPanel, pairs, panel, quiet, rowsIn, section, shortId, table } from "./widgets.js";

export function membership(query, tenant, id) {
  const base = membershipPath(tenant, id);
  const record = read(base, { every: 3 });
  const history = read(`${base}/history`, { rows: rowsIn(query, "history"), follows: record.value && JSON.stringify(record.value) });
  const workspace = read(workspacePath(tenant), { every: 60 });
  const m = record.value;
  return [
    heading(id, m ? dotted("Membership", people(tenant, m)) : "Membership", m && membershipActions(tenant, m)),
    panel(record, () => [
      section("Standing", null, outlook(m), timeline(m)),
      section("Periods", null, table(["Status", "From", "Through", "Days", "Why"], periods(m), "It has no period.")),
      section("Terms", null, terms(m)),
      m.freezes.length > 0 && section("Freezes", null, freezes(tenant, m)),
      m.credits.length > 0 && section("Credits", null, credits(tenant, m)),
      section("History", null, panel(workspace, (w) => listPanel(history, "history", (items) => entries(items, w.timezone)))),
    ]),
  ];
}

export function people(tenant, m) {
  const person = (id) => shortId(id, personPath(tenant, id));
  return dotted(
    ["held by ", person(m.member_id)],
    m.dependants.length > 0 && ["also covers ", m.dependants.map((id, n) => [n > 0 && ", ", person(id)])],
    m.plan && `plan ${m.plan}`,
    endsCancelled(m) && `cancelled after ${m.cancellation.last_day}`);
}

/** Today's standing, and then the grace and the lapse that are next, or else were last. */
export function outlook(m) {
  const { standing } = m;
  const ends = m.timeline.filter((s) => ["lapsed", "cancelled"].includes(s.status) && s.first);
  const end = ends.find((s) => (s.last ?? "9999") >= standing.on);
  const grace = end && m.timeline.find((s) => s.status === "grace" && s.last === addDays(end.first, -1));
  const isAhead = end?.first > standing.on;
  const graceWords = grace ? `Its ${count(daysFrom(grace.first, grace.last), "grace day")}: ${grace.first} through ${grace.last}.` : "It has no grace days.";
  const ending = {
    lapsed: `${isAhead ? "Unless it is renewed, it lapses" : "It lapsed"} on ${end?.first}, its first day without rights. ${graceWords}`,
    cancelled: `It is cancelled from ${end?.first}.`,
  };
  return [
    h("p", {}, badge(standing.status), " ", h("strong", {}, standing.entitled ? "Has rights" : "Has no rights"), ` on ${standing.on}: ${standing.reason}.`),
    h("p", {}, ending[end?.status] ?? (m.timeline.at(-1).status === "frozen" ? "It ends in a freeze that lasts until it is ended." : "It has no end.")),
  ];
}

function periods(m) {
  const why = {
    active: (s) => coveredBy(m, s),
    grace: () => "Rights go on after coverage ends, by grace days or an amnesty",
    frozen: () => "A freeze",
    lapsed: () => "No term covers it",
    cancelled: () => "A cancellation",
    upcoming: () => "No term has begun",
  };
  const row = (s) => [
    [badge(s.status), " ", s.first <= m.standing.on && m.standing.on <= (s.last ?? "9999") && badge("now", "current")],
    s.first, s.last ?? "no end", s.last ? daysFrom(s.first, s.last).toLocaleString("en") : "–", h("small", {}, why[s.status](s)),
  ];
  return m.timeline.filter((s) => s.first).map(row);
}

/** Names the terms in an active period. Its days that none of them covers were earned. */
function coveredBy(m, { first, last }) {
  const inside = m.terms
    .filter((t) => t.starts_on <= (last ?? "9999") && (t.ends_on ?? "9999") >= first)
    .toSorted((a, b) => a.starts_on.localeCompare(b.starts_on));
  let [earned, next] = [0, dayNumber(first)];
  for (const t of inside) {
    earned += Math.max(0, dayNumber(t.starts_on) - next);
    next = Math.max(next, t.ends_on ? dayNumber(t.ends_on) + 1 : Infinity);
  }
  earned += last ? Math.max(0, dayNumber(last) + 1 - next) : 0;
  const sources = [m.freezes.some((f) => f.credit) && "frozen days given back", m.credits.length && "credits"].filter(Boolean);
  return dotted(
    inside.length > 0 && (inside.length > 2 ? count(inside.length, "term") : inside.map((t, n) => [n ? ", " : "Term ", shortId(t.term_id)])),
    earned > 0 && `${count(earned, "earned day")}, from ${sources.join(" and ") || "an earlier change"}`);
}

function terms(m) {
  const row = (t) => [
    shortId(t.term_id), t.starts_on, t.ends_on ?? "lifetime", t.plan, t.grace_days ?? "the workspace's",
    dotted(t.rejoin && "a rejoin", t.cut_after && `an import ended it after ${t.cut_after}`),
  ];
  return [
    table(["Term", "From", "Through", "Plan", "Grace days", ""], m.terms.map(row), "No terms."),
    m.removed_terms.length > 0 && quiet(`Removed: ${m.removed_terms.join(", ")}`),
  ];
}

function freezes(tenant, m) {
  const row = (f) => [f.starts_on, f.ends_on ?? "no end", f.ends_on ? daysFrom(f.starts_on, f.ends_on) : "–", f.credit ? "yes" : "no", endFreeze(tenant, m, f)];
  return table(["From", "Through", "Days", "Given back", ""], m.freezes.map(row));
}

function credits(tenant, m) {
  const row = (c) => [shortId(c.credit_id), c.granted_on, c.days, takeCreditBack(tenant, m, c)];
  return table(["Credit", "Given on", "Days", ""], m.credits.map(row));
}

function entries(items, zone) {
  const lines = (texts) => texts.map((text) => h("div", {}, text));
  const row = (c) => [
    inZone(c.at, zone),
    [c.action.replaceAll("_", " "), h("div", {}, h("small", {}, pairs(c.details)))],
    c.actor && shortId(c.actor),
    badge(c.status),
    lines([...c.detections.map((d) => `${d.kind.replace("_detected", "")} on ${d.effective_on}`), ...c.events.map((event) => event.type)]),
  ];
  return table([`When, in ${zone}`, "What", "By", "Status", "Recorded and published"], items.map(row), "No history.");
}
