// Business dates are plain dates, so they are counted and spelt in UTC whatever the browser's zone.

const DAY = 86400000;
const SHORT = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export const dayNumber = (date) => Date.parse(date) / DAY;

export const dateOf = (number) => new Date(number * DAY).toISOString().slice(0, 10);

export const addDays = (date, days) => dateOf(dayNumber(date) + days);

export const short = (date) => SHORT.format(new Date(date));

export const daysFrom = (first, last) => dayNumber(last) - dayNumber(first) + 1;

/** The dates of `length` days that end on `last`. */
export const datesEnding = (last, length) => Array.from({ length }, (_, n) => addDays(last, n + 1 - length));

/** An instant as a workspace's clocks showed it, such as 2027-01-31 00:05. */
export const inZone = (instant, timeZone) =>
  instant && new Date(instant).toLocaleString("sv-SE", { timeZone, dateStyle: "short", timeStyle: "short" });

export function age(since) {
  const seconds = Math.round((Date.now() - since) / 1000);
  if (seconds < 90) return `${seconds} s ago`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min ago` : `${Math.round(seconds / 3600)} h ago`;
}
