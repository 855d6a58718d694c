// A bar chart, made of ordinary elements so that each bar can be a link or a button.

import { h } from "./dom.js";
import { number } from "./widgets.js";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

/**
 * Each of `bars` is {value, label, title, kind}, with `href` or `onclick` if it opens something.
 * A null value means that there is no figure. Two charts share a scale through `atLeast`.
 */
export function barChart(name, bars, atLeast = 0) {
  const most = Math.max(1, atLeast, ...bars.map((bar) => bar.value ?? 0));

  function draw({ value, label, title, kind = "", href, onclick, pressed }) {
    const tag = href ? "a" : onclick ? "button" : "div";
    const described = `${title}: ${value == null ? "none" : number(value)}`;
    const role = tag === "div" && "img";
    return h(tag, { class: `bar ${kind}`, href, onclick, role, title: described, "aria-label": described, "aria-pressed": pressed },
      h("span", { class: "value" }, value == null ? "–" : COMPACT.format(value)),
      h("span", { class: "fill", style: `height: ${(110 * (value ?? 0)) / most}px` }),
      h("span", { class: "label" }, label));
  }

  return h("div", { class: "bars", role: "group", "aria-label": name }, bars.map(draw));
}
