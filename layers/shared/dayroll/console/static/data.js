// The one way in which views get data. A view calls `read` each time it is drawn, and is given
// the latest reading at once. Whatever the view on screen reads is loaded and kept fresh here.

import { call, getRows, withQuery } from "./api.js";

const SECOND = 1000;
const READINGS_KEPT = 300; // Those of earlier views are kept, so that Back shows them at once.
// An index can lag behind a change, so what was read because of one is read again after these waits.
const AFTER_A_CHANGE = [3 * SECOND, 20 * SECOND];
const RETRY_AFTER = 3 * SECOND;
const LATE_AFTER = 10 * SECOND;

const readings = new Map();
let onScreen = new Set();
let redraw;

/**
 * Returns {value, error, at}. `value` is undefined until it has loaded, and is kept if a later
 * load fails. It is loaded again `every` so many seconds, after any write, and when `follows`
 * changes. With `rows`, the target is a list, and `value` is as `getRows` gives it.
 */
export function read(target, { query, every = Infinity, follows, rows } = {}) {
  const key = `${rows ? "rows of " : ""}${withQuery(target, query)}`;
  const reading = readings.get(key) ?? { dueAt: 0, waits: [], follows };
  readings.delete(key);
  readings.set(key, reading);
  if (follows !== undefined && reading.follows !== undefined && follows !== reading.follows) expire(reading);
  if (rows !== reading.rows) Object.assign(reading, { dueAt: 0, isExpired: true });
  const load = () => (rows ? getRows(target, query, rows) : call("GET", withQuery(target, query)));
  onScreen.add(Object.assign(reading, { load, rows, every: every * SECOND, follows: follows ?? reading.follows }));
  return reading;
}

/** Makes a request that changes something. Even one that fails may have done so. */
export async function write(method, target, body) {
  try {
    return await call(method, target, body);
  } finally {
    await readAgain(); // The next dialog then describes what this write left.
  }
}

export function readAgain() {
  readings.forEach(expire);
  const cheap = [...onScreen].filter((reading) => reading.every < Infinity);
  const loaded = Promise.all(cheap.map((reading) => reading.loading?.then(() => load(reading)) ?? load(reading)));
  loadWhatIsDue();
  return Promise.race([loaded, new Promise((resolve) => setTimeout(resolve, 2 * SECOND))]);
}

function expire(reading) {
  Object.assign(reading, { dueAt: 0, isExpired: true, waits: [...AFTER_A_CHANGE] });
}

/** Calls a view, and loads what it turns out to read. */
export function drawnWithData(view) {
  onScreen = new Set();
  const content = view();
  for (const key of [...readings.keys()].slice(0, -READINGS_KEPT)) readings.delete(key);
  loadWhatIsDue();
  return content;
}

/** Whether a reading's value may no longer be true, as its last load failed or is overdue. */
export function isOutdated(reading) {
  const isLate = Date.now() - reading.at > reading.every + LATE_AFTER;
  const isHanging = reading.loading && Date.now() - reading.startedAt > LATE_AFTER;
  return reading.value !== undefined && Boolean(reading.error || isLate || isHanging);
}

export const oldestOutdated = () => [...onScreen].filter(isOutdated).sort((a, b) => a.at - b.at)[0];

function loadWhatIsDue() {
  if (document.hidden) return;
  for (const reading of onScreen) {
    if (!reading.loading && reading.dueAt <= Date.now()) load(reading);
  }
}

const load = (reading) => (reading.loading ??= loadOnce(reading));

async function loadOnce(reading) {
  Object.assign(reading, { isExpired: false, startedAt: Date.now() });
  let wait;
  try {
    Object.assign(reading, { value: await reading.load(), error: null, at: Date.now() });
    wait = Math.min(reading.every, reading.waits.shift() ?? Infinity);
  } catch (error) {
    reading.error = error;
    if (error.status === 404) reading.value = undefined;
    wait = error.status === 404 ? reading.every : RETRY_AFTER;
  }
  // A reading that expired while it was loading may be from before the change.
  Object.assign(reading, { loading: null, dueAt: reading.isExpired ? 0 : Date.now() + wait });
  redraw();
}

export function keepFresh(draw) {
  redraw = draw;
  setInterval(loadWhatIsDue, SECOND / 2);
  setInterval(() => document.hidden || draw(), 5 * SECOND); // Ages go on growing with no load.
  document.addEventListener("visibilitychange", draw);
}
