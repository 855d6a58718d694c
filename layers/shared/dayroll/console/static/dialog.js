// Asking before an action. One dialog is open at a time, and it never outlives its view.

import { call } from "./api.js";
import { readAgain } from "./data.js";
import { h, morph } from "./dom.js";
import { actions, button, errorText, notify } from "./widgets.js";

let open;
let visit = 0;

export function closeDialog() {
  visit += 1;
  open?.close();
}

/** Awaits something that a dialog needs. Resolves to null if the person has left the view by then. */
export async function whileStillHere(promise) {
  const began = visit;
  const result = await promise;
  return visit === began ? result : null;
}

export const field = (label, name, attributes = {}) =>
  h("label", {}, label, h("input", { name, required: "", ...attributes }));

export const optionalField = (label, name, attributes = {}) => field(label, name, { ...attributes, required: null });

export const checkbox = (label, name, attributes = {}) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", name, ...attributes }), label);

export const choice = (label, name, options) =>
  h("label", {}, label, h("select", { name }, Object.entries(options).map(([value, text]) => h("option", { value }, text))));

/**
 * Returns a button that opens a dialog. `act` is given the fields' values, and resolves to a
 * sentence to announce. If it rejects, the dialog stays open with its text, and shows the reason.
 * `basis` is the path and the value of the record that the dialog describes. If the record has
 * changed by the time the person confirms, the action is refused.
 */
export const asks = (label, describe, kind) => button(label, () => ask({ label, ...describe() }), kind);

export function ask({ question, consequence, fields, label, basis, act }) {
  const refusal = h("div", { role: "alert" });
  const dialog = h("dialog", { "aria-label": question });
  let isWorking = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (isWorking) return;
    isWorking = true;
    const values = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    try {
      if (basis && JSON.stringify(await call("GET", basis[0])) !== JSON.stringify(basis[1])) {
        readAgain();
        throw new Error("This has changed since you opened it, so nothing was done. Close this and look again.");
      }
      notify(await act(Object.fromEntries(values)));
      dialog.close();
    } catch (error) {
      if (dialog.open) morph(refusal, [errorText(error.message)]);
      else notify(error.message, "bad");
    }
    isWorking = false;
  }

  dialog.append(
    h("form", { onsubmit },
      h("h2", {}, question), h("div", { class: "consequence" }, consequence), fields, refusal,
      actions(button("Close", () => dialog.close()), h("button", { class: "primary" }, label))));
  dialog.addEventListener("close", () => dialog.remove()); // The browser returns the focus.
  open?.close();
  document.body.append((open = dialog));
  dialog.showModal();
}
