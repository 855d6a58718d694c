// Business dates are plain dates, so they are counted and spelt in UTC whatever the browser's zone.

const DAY = 86400000;
const SHORT = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export const dayNumber = (date) => Date.parse(date) / DAY;

export const dateOf = (number) => new Date(number * DAY).toISOString().slice(0, 10);

export const addDays = (date, days) => dateOf(dayNumber(date) + days);

export const short = (date) => SHORT.format(new Date(date));

export const instant = (text) => text && `${text.slice(0, 10)} ${text.slice(11, 16)} UTC`;
