// One business date: what became of each job, every batch, and the means to mend them.

import { dayPath, workspacePath } from "./address.js";
import { path } from "./api.js";
import { read, write } from "./data.js";
import { addDays, inZone } from "./dates.js";
import { asks, checkbox, field } from "./dialog.js";
import { h } from "./dom.js";
import { nightTrouble, pause, request, schedulePath } from "./schedule.js";
import { actions, badge, count, dotted, errorText, heading, link, pairs, panel, quiet, section, table } from "./widgets.js";

const EVERY = 3;

const batchId = (id) => id && h("code", { title: id }, id.slice(0, 8));

export function day(query, tenant, date) {
  if (Number.isNaN(Date.parse(date))) return heading(date, "There is no such date.");
  const base = workspacePath(tenant);
  const schedules = read(`${base}/schedules`, { every: EVERY });
  const statuses = read(dayPath(tenant, date), { every: EVERY });
  const batches = read(`${base}/batches`, { query: { first: date, last: date }, rows: Infinity, every: EVERY });
  const step = (days, label) => link(dayPath(tenant, addDays(date, days)), label);
  const zone = schedules.value?.find((s) => s.timezone)?.timezone ?? "UTC";

  const body = (all, stages, { items, unreadable }) => {
    const view = { tenant, date, zone, stages, batches: items };
    const jobs = all.filter((s) => s.job).toSorted((a, b) => a.ok - b.ok);
    const ofNoJob = stages.map((s) => s.pipeline_stage).filter((name) => !jobs.some((s) => s.stages.includes(name)));
    return [
      h("div", {}, [...all.filter((s) => !s.job).map((s) => s.error), ...unreadable].map(errorText)),
      h("div", {}, jobs.map((s) => job(view, s))),
      ofNoJob.length > 0 && section("Stages of no job", null, ofNoJob.map((name) => stage(view, name))),
    ];
  };
  return [
    heading(date, `Every job and batch of ${tenant} for this business date · times are in ${zone}`, step(-1, "← Earlier"), step(1, "Later →")),
    panel(schedules, (all) => panel(statuses, (stages) => panel(batches, (list) => body(all, stages, list)))),
  ];
}

function job(view, s) {
  const { date, zone } = view;
  const night = s.nights.find((one) => one.business_date === date);
  const history = read(`${schedulePath(s)}/occurrences`, { query: { first: date, last: date }, rows: 50, every: EVERY });
  // An occurrence can fail before it has a batch, so its own error is shown too.
  const ended = (run) =>
    h("div", {}, quiet(badge(run.status), " ", dotted(run.kind, run.request?.by && `by ${run.request.by}`, inZone(run.ended_at, zone))), errorText(run.error));
  const reaches = (run) => run.business_date <= date && date <= (run.request.through ?? run.business_date);
  return h("section", { "aria-label": `Job ${s.job}`, "data-key": s.job },
    h("div", { class: "tools" }, h("h2", {}, s.job, " ", night && badge(night.state)), actions(pause(s))),
    (date >= s.next_date || date === s.today) && nightTrouble(s),
    h("div", {}, s.requests.filter(reaches).map((run) => request(s, run))),
    panel(history, ({ items }) => items.filter((run) => run.ended_at && run.status !== "succeeded").map(ended)),
    s.stages.map((name) => stage(view, name, s)));
}

function stage(view, name, s) {
  const status = view.stages.find((one) => one.pipeline_stage === name);
  const canRollBack = status?.current && !status.current.irreversible && s?.job !== "sweep";
  const row = (b) => [
    [`${b.attempt} `, batchId(b.batch_id)],
    [badge(b.status), " ", b.is_current && badge("current"), " ", b.is_current && status?.stale && badge("stale")],
    inZone(b.started_at, view.zone),
    batchId(b.upstream_batch_id),
    [h("small", {}, pairs(JSON.parse(b.details_json))), errorText(b.error_details), b.restored_by && quiet(`Restored by ${b.restored_by}: ${b.restored_because}`)],
    b.status === "succeeded" && !b.is_current && canRollBack && rollBack(view, b, status.current),
  ];
  const attempts = view.batches.filter((b) => b.pipeline_stage === name).toSorted((a, b) => b.attempt - a.attempt);
  const latest = s && addDays(s.today, -s.timing.days_behind);
  const canRerun = s && !s.closed && (s.timing.catch_up === "each" ? view.date <= latest : view.date === latest);
  return h("div", { class: "stage", role: "group", "aria-label": name, "data-key": name },
    h("div", { class: "tools" }, h("h3", {}, name), canRerun && rerun(view, s, name)),
    status?.stale && h("p", { class: "warning" }, `Stale: ${status.stale_reason}.`),
    table(["Attempt", "Status", "Started", "Upstream", "Details", ""], attempts.map(row), "No batch for this date."));
}

const rerun = ({ date }, s, name) =>
  asks("Rerun", () => ({
    question: `Rerun ${name} for ${date}?`,
    consequence: "The current batch stays current unless the rerun succeeds.",
    fields: name !== s.stages.at(-1) && checkbox("Only this stage, leaving later ones stale", "only"),
    act: ({ only }) =>
      write("POST", `${schedulePath(s)}/reruns`, { business_date: date, from_stage: name, only: Boolean(only) }).then(() => "The rerun is queued."),
  }));

function rollBack({ tenant, date, stages }, batch, current) {
  const name = batch.pipeline_stage;
  return asks("Roll back", (stale = staleAfter(stages, batch)) => ({
    question: `Roll ${name} of ${date} back to attempt ${batch.attempt}?`,
    consequence: [
      h("p", {}, "Readers see its output at once. Any running batch of this stage is abandoned, and this date's requests are cancelled."),
      h("p", {}, stale.length ? `These will be stale until they are rerun: ${stale.join(", ")}.` : "No stage will go stale."),
    ],
    fields: field("Reason", "reason"),
    basis: [dayPath(tenant, date), stages],
    act: async ({ reason }) => {
      const body = { batch_id: batch.batch_id, expected_current: current.batch_id, reason };
      const { cancelled_requests } = await write("POST", dayPath(tenant, date) + path`/stages/${name}/rollback`, body);
      return cancelled_requests.length ? `Rolled back, and cancelled ${count(cancelled_requests.length, "request")}.` : "Rolled back.";
    },
  }));
}

/** The stages, from the restored one down, whose batch would not have read the current upstream. */
function staleAfter(stages, restored) {
  const current = new Map(stages.filter((s) => s.current).map((s) => [s.pipeline_stage, s.current]));
  const hasOtherVersion = current.get(restored.pipeline_stage).stage_version !== restored.stage_version;
  current.set(restored.pipeline_stage, restored);
  const stale = [];
  function visit(batch, isBelowStale) {
    const isStale = isBelowStale || (batch.upstream_stage && current.get(batch.upstream_stage)?.batch_id !== batch.upstream_batch_id);
    if (isStale) stale.push(batch.pipeline_stage);
    for (const below of current.values()) {
      if (below.upstream_stage === batch.pipeline_stage && below !== restored) visit(below, isStale);
    }
  }
  visit(restored, hasOtherVersion);
  return stale;
}
