// Modal questions, in the browser's own dialog, which keeps the focus inside and closes on Escape.

import { fill, h } from "./dom.js";
import { valuesOf } from "./forms.js";
import { notice } from "./widgets.js";

/**
 * Resolves to what `submit(values)` returns, or to null if the user backs out. A failure is shown in the
 * dialog, which stays open with what was typed. Without `submit` it only informs.
 */
export function ask({ title, body, action, danger, submit, dismiss = submit ? "Cancel" : "Close" }) {
  return new Promise((resolve) => {
    let result = null;
    const problem = h("div", { role: "alert" });
    const accept = submit && h("button.button", { class: danger ? "destroy" : "primary" }, action);
    // What cannot be undone is not one Enter away.
    const cancel = h(
      "button.button",
      { type: "button", autofocus: danger, onclick: () => dialog.close() },
      dismiss,
    );
    const onsubmit = async (event) => {
      event.preventDefault();
      accept.disabled = true;
      try {
        result = await submit(valuesOf(event.target));
        dialog.close();
        resolve(result);
      } catch (error) {
        fill(problem, notice("bad", error.message));
      }
      accept.disabled = false;
    };
    const onclose = () => {
      dialog.remove();
      if (!accept?.disabled) resolve(result); // A call that is under way still reports its outcome.
    };
    const form = h(
      "form.stack",
      { onsubmit },
      h("h2", title),
      body,
      problem,
      h("div.actions", cancel, accept),
    );
    const dialog = h("dialog", { "aria-label": title, onclose }, form);
    document.body.append(dialog);
    dialog.showModal();
  });
}
