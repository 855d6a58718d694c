// One business date: every batch of every stage, and the means to rerun or roll back.

import { get, getAll, path, post } from "./api.js";
import { addDays, instant } from "./dates.js";
import {
  badge, button, confirmed, count, errorText, h, heading, link, notify, pairs, quiet, section, show, table,
} from "./dom.js";

const name = (id) => id && h("code", { title: id }, id.slice(0, 8));

export async function day(page, tenant, date) {
  const base = path`/workspaces/${tenant}`;
  const here = base + path`/days/${date}`;
  const stages = h("div");

  async function rerun(job, stage) {
    const only = h("label", {}, h("input", { type: "checkbox", name: "only" }), " Only this stage, leaving later ones stale");
    const answer = await confirmed(`Rerun ${stage} for ${date}?`,
      "The current batch stays current unless the rerun succeeds.", "Rerun", only);
    if (!answer) return;
    await post(base + path`/schedules/${job}/reruns`, { business_date: date, from_stage: stage, only: "only" in answer });
    notify("The rerun is queued.");
    await refresh();
  }

  async function rollBack(batch, current) {
    const reason = h("label", {}, "Reason", h("input", { name: "reason", required: "" }));
    const answer = await confirmed(`Roll ${batch.pipeline_stage} back to attempt ${batch.attempt}?`,
      "Readers see its output at once, any running batch of this stage is abandoned, and this date's requests are cancelled.", "Roll back", reason);
    if (!answer) return;
    const { cancelled_requests } = await post(here + path`/stages/${batch.pipeline_stage}/rollback`,
      { batch_id: batch.batch_id, expected_current: current.batch_id, reason: answer.reason.trim() });
    notify(cancelled_requests.length ? `Rolled back, and cancelled ${count(cancelled_requests.length, "request")}.` : "Rolled back.");
    await refresh();
  }

  const canRerun = (s) => s && (s.timing.catch_up === "each" || s.nights.at(-1)?.business_date === date);

  function stageSection(stage, schedule, status, batches) {
    const row = (b) => [
      [`${b.attempt} `, name(b.batch_id)],
      [badge(b.status), " ", b.is_current && badge("current"), " ", b.is_current && status?.stale && badge("stale")],
      instant(b.started_at),
      b.status === "succeeded" && name(b.reset_of_batch_id),
      name(b.upstream_batch_id),
      [
        h("small", {}, pairs(JSON.parse(b.details_json))), errorText(b.error_details),
        b.restored_by && quiet(`Restored by ${b.restored_by}: ${b.restored_because}`),
      ],
      b.status === "succeeded" && !b.is_current && status?.current && schedule?.job !== "sweep" &&
        button("Roll back", () => rollBack(b, status.current)),
    ];
    return h("section", { "aria-label": stage },
      h("div", { class: "tools" }, h("h2", {}, stage), canRerun(schedule) && button("Rerun", () => rerun(schedule.job, stage))),
      status?.stale && h("p", { class: "warning" }, `Stale: ${status.stale_reason}.`),
      table(["Attempt", "Status", "Started", "Superseded", "Upstream", "Details", ""],
        batches.toSorted((a, b) => b.attempt - a.attempt).map(row), "No batch for this date."));
  }

  const read = () => Promise.all([get(`${base}/schedules`), get(here), getAll(`${base}/batches`, { first: date, last: date })]);
  const refresh = await page.watch(read, 3, ([schedules, statuses, batches]) => {
    const names = new Set([...schedules.flatMap((s) => s.stages ?? []), ...statuses.map((s) => s.pipeline_stage)]);
    const of = (stage) => (item) => item.pipeline_stage === stage;
    const waiting = schedules.flatMap((s) => s.requests ?? []).filter((run) => run.business_date === date);
    show(stages,
      waiting.length > 0 && section("Requests", waiting.map((run) => [h("p", {}, `${run.kind} `, badge(run.status)), errorText(run.error)])),
      [...names].map((stage) =>
        stageSection(stage, schedules.find((s) => s.stages?.includes(stage)), statuses.find(of(stage)), batches.filter(of(stage)))));
  });
  const step = (days, label) => link(`${base}/days/${addDays(date, days)}`, label);
  return [heading(date, `Every batch of ${tenant} for this business date`, step(-1, "← Earlier"), step(1, "Later →")), stages];
}
