// One workspace: its amnesty, schedules, members, sweeps, bulk changes and events.

import { dayPath, membershipPath, personPath, workspacePath } from "./address.js";
import { amnesty, bulkChanges, startAmnesty } from "./bad_days.js";
import { read, write } from "./data.js";
import { addDays } from "./dates.js";
import { h } from "./dom.js";
import { members } from "./members.js";
import { cell } from "./nights.js";
import { nextRun, nightTrouble, pause, request, stateBadge } from "./schedule.js";
import { monthlyReport, sweeps } from "./trends.js";
import {
  actions, badge, button, count, dotted, errorText, heading, link, listPanel, panel, quiet, rowsIn, section, shortId, table,
} from "./widgets.js";

const EVERY = 3;
const STALE_DAYS = 90;

export function workspace(query, tenant) {
  const base = workspacePath(tenant);
  const schedules = read(`${base}/schedules`, { every: EVERY });
  if (tenant === "_system") return [heading(tenant, "Dayroll's own work"), scheduleSection(base, schedules)];
  return panel(read(base, { every: EVERY }), (w) => {
    const sweep = schedules.value?.find((s) => s.job === "sweep");
    const events = read(`${base}/events`, { rows: rowsIn(query, "events"), every: EVERY });
    const changes = read(`${base}/changes`, { rows: rowsIn(query, "changes", 5), every: EVERY });
    // Counts and charts cost a read for each membership, so they follow these cheap signs of change.
    const signs = [w, sweep && [sweep.today, sweep.next_date, sweep.requests], events.value?.items.slice(0, 10), changes.value?.items[0] ?? changes.value];
    const view = { query, tenant, base, w, sweep, follows: signs.every(Boolean) ? JSON.stringify(signs) : undefined };
    const sweepNow = button("Sweep now", () => write("POST", `${base}/sweeps`).then(() => "A sweep is queued."), "primary");
    return [
      heading(tenant, about(w), sweep && !w.closed && [startAmnesty(view), sweepNow]),
      sweep && amnesty(view),
      scheduleSection(base, schedules),
      w.memberships && members(view),
      sweep && sweeps(view),
      sweep && monthlyReport(view),
      bulkChanges(view, changes),
      section("Events", null, listPanel(events, "events", (items) => eventTable(tenant, items))),
    ];
  });
}

function about(w) {
  const reminders = w.reminder_days.length > 0 && `reminders ${w.reminder_days.join(", ")} days before`;
  const brake = w.brake_percent ? `brake at ${w.brake_percent}%` : "brake off";
  const ofMembers = w.memberships ? [count(w.grace_days, "grace day"), reminders, brake] : ["no memberships"];
  return dotted(w.company_id, `times are in ${w.timezone}`, ...ofMembers, w.closed && h("strong", {}, "closed"));
}

function scheduleSection(base, schedules) {
  return section("Schedules", null, panel(schedules, (all) => {
    const jobs = all.filter((s) => s.job && s.job !== "sweep");
    const range = jobs.length > 0 && { first: addDays(jobs[0].today, -STALE_DAYS), last: jobs[0].today };
    const follows = JSON.stringify(jobs.map((s) => [s.next_date, s.requests]));
    const stale = range ? read(`${base}/stale`, { query: range, every: 30, follows }) : {};
    if (!all.length) return quiet("It has no job yet.");
    return [
      stale.error && errorText(`Stale stages cannot be read: ${stale.error.message}.`),
      all.map((s) => (s.job ? card(s, (stale.value ?? []).filter((stage) => s.stages.includes(stage.pipeline_stage))) : errorText(s.error))),
    ];
  }));
}

function card(s, stale) {
  const dates = [...new Set(stale.map((stage) => stage.business_date))];
  const night = (one) => cell(s.tenant_id, one, { isLast: one === s.nights.at(-1), isStale: dates.includes(one.business_date) });
  const latest = dates.slice(-6).map((date) => link(dayPath(s.tenant_id, date), date));
  return h("div", { class: "schedule", role: "group", "aria-label": s.job, "data-key": s.job },
    h("div", { class: "summary" },
      h("div", {}, h("strong", {}, s.job), " ", stateBadge(s), nextRun(s)),
      h("div", { class: "strip" }, s.nights.map(night)),
      actions(pause(s))),
    nightTrouble(s),
    h("div", {}, s.requests.map((run) => request(s, run))),
    dates.length > 0 && h("p", { class: "stale-note" }, `Stale on ${count(dates.length, "date")}, the latest being `, dotted(...latest)));
}

function eventTable(tenant, items) {
  const about = (e) => {
    if (e.membership_id) return shortId(e.membership_id, membershipPath(tenant, e.membership_id));
    if (e.member_id) return shortId(e.member_id, personPath(tenant, e.member_id));
    const name = e.pipeline_stage ?? e.job;
    return name && link(dayPath(tenant, e.business_date), name);
  };
  const row = (e) => [e.detected_on ?? e.business_date, e.type, about(e), e.status && badge(e.status)];
  return table(["Date", "Event", "About", "Status"], items.map(row), "No events yet.");
}
