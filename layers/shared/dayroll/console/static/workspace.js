// One workspace: its schedules, members, nights, forecast and events.

import { get, getAll, path, post } from "./api.js";
import { bars } from "./charts.js";
import { addDays, instant } from "./dates.js";
import {
  badge, button, count, errorText, h, heading, link, notify, paged, quiet, section, show, table,
} from "./dom.js";
import { cell, trouble } from "./nights.js";

const FORECAST_ROWS = 6;

export async function workspace(page, tenant) {
  const base = path`/workspaces/${tenant}`;
  const settings = tenant === "_system" ? null : await get(base);
  const [schedules, details] = [h("div"), h("div")];
  let finished;

  async function act(target, done) {
    await post(target);
    notify(done);
    await refresh();
  }

  function card(s) {
    if (!s.job) return errorText(s.error); // The schedule is unreadable.
    const target = base + path`/schedules/${s.job}`;
    const busy = s.state !== "idle" && `${s.state} now`;
    return h("div", { class: "schedule", role: "group", "aria-label": s.job },
      h("div", {},
        h("strong", {}, s.job), " ", s.ok ? badge("on time", "done") : badge("in trouble", "missed"),
        quiet([s.error === trouble(s) ? "" : trouble(s), busy, s.next_run_at && `Next run ${instant(s.next_run_at)}`]
          .filter(Boolean).join(" · "))),
      h("div", { class: "strip" }, s.nights.map((night) => cell(tenant, night))),
      h("div", { class: "actions" },
        s.paused
          ? button("Resume", () => act(`${target}/resume`, "Resumed. It catches up at the next tick."), "primary")
          : button("Pause", () => act(`${target}/pause`, "Paused."))),
      errorText(s.error),
      s.requests.map((run) => errorText(run.error && `${run.kind} of ${run.business_date}: ${run.error}`)));
  }

  const refresh = await page.watch(() => get(`${base}/schedules`), 3, async (all) => {
    show(schedules, section("Schedules", all.map(card)));
    const sweep = all.find((s) => s.job === "sweep");
    const progress = sweep && `${sweep.next_date} ${sweep.requests.length}`;
    if (progress === finished) return;
    finished = progress;
    show(details, await panels(base, sweep));
  });

  return [
    settings
      ? heading(tenant, about(settings),
        button("Sweep now", () => act(`${base}/sweeps`, "A sweep is queued."), "primary"))
      : heading(tenant, "Dayroll's own work"),
    schedules,
    details,
  ];
}

function about(w) {
  const reminders = w.reminder_days.length && `reminders ${w.reminder_days.join(", ")} days before`;
  return [w.company_id, w.timezone, count(w.grace_days, "grace day"), reminders, w.closed && "closed"]
    .filter(Boolean).join(" · ");
}

async function panels(base, sweep) {
  const member = (id) => link(base + path`/memberships/${id}`, id);
  const [roster, chart, coming, log] = await Promise.all(
    [members(base, member), sweep && changes(base, sweep), sweep && forecast(base, member), events(base, member)]);
  return [
    section("Members", roster),
    h("div", { class: "columns" }, section("Changes per night", chart), section("Forecast: 14 nights", coming)),
    section("Events", log),
  ];
}

async function members(base, member) {
  const counts = await get(`${base}/counts`);
  const list = h("div");
  const tiles = Object.entries(counts).map(([status, number]) => {
    const tile = button([h("b", {}, number.toLocaleString("en")), badge(status)], () => choose(status), "tile");
    return Object.assign(tile, { value: status });
  });

  async function choose(status) {
    for (const tile of tiles) tile.setAttribute("aria-pressed", tile.value === status);
    show(list, await paged(`${base}/memberships`, { status, limit: 8 }, (items) =>
      table(["Membership", "Member", "Plan", "Covered through", "Access through"],
        items.map((m) => [member(m.membership_id), m.member_id, m.plan, m.covered_through ?? "–", m.access_through ?? "–"]),
        `No membership is ${status}.`)));
  }

  await choose("active");
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = base + path`/memberships/${event.target.elements.wanted.value.trim()}`;
  };
  const label = "Open a membership by its id";
  const finder = h("form", { onsubmit }, h("input", { name: "wanted", required: "", placeholder: label, "aria-label": label }));
  return [h("div", { class: "tools" }, h("div", { class: "tiles" }, tiles), finder), list];
}

async function changes(base, sweep) {
  const last = addDays(sweep.next_date, -1);
  const dates = [...Array(14).keys()].map((n) => addDays(last, n - 13));
  const batches = await getAll(`${base}/batches`, { first: dates[0], last, pipeline_stage: sweep.stages[0] });
  if (!batches.length) return quiet("No sweep has run yet.");
  const changed = new Map();
  for (const { business_date, details_json } of batches) {
    changed.set(business_date, (changed.get(business_date) ?? 0) + (JSON.parse(details_json).changed ?? 0));
  }
  const nights = dates.map((date) => ({ date, value: changed.get(date) ?? null }));
  return bars(nights, "Memberships whose status each night's sweeps changed");
}

async function forecast(base, member) {
  const { nights, items } = await get(`${base}/forecast`, { limit: FORECAST_ROWS });
  const more = nights.reduce((sum, night) => sum + night.changes, 0) - items.length;
  const what = (c) => (c.status === c.previous_status ? c.events.join(", ") : [badge(c.previous_status), " → ", badge(c.status)]);
  return [
    table(["Night", "Membership", "If no one renews"],
      items.map((c) => [c.business_date, member(c.membership_id), what(c)]),
      "Nothing will change."),
    more > 0 &&
      quiet(`And ${more} more, which `, h("code", {}, "dayroll forecast"), " lists."),
  ];
}

function events(base, member) {
  const about = (e) => {
    if (e.membership_id) return member(e.membership_id);
    const name = e.pipeline_stage ?? e.job;
    return name ? link(`${base}/days/${e.business_date}`, name) : e.member_id;
  };
  const row = (e) => [
    e.detected_on ?? e.business_date,
    e.type,
    about(e),
    e.status && badge(e.status),
  ];
  return paged(`${base}/events`, {}, (items) => table(["Date", "Event", "About", "Status"], items.map(row), "No events yet."));
}
