// The page for a tab that has no token.

import { keepToken, rpc, tokenIn } from "../shared/api.js";
import { fill, h } from "../shared/dom.js";
import { field, valuesOf } from "../shared/forms.js";
import { refresh } from "../shared/route.js";
import { command, notice } from "../shared/widgets.js";

export function signIn() {
  const problem = h("div", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    const pasted = valuesOf(event.target).token.trim();
    const token = encodeURIComponent(tokenIn(pasted) ?? pasted); // A header cannot hold just any character.
    try {
      await rpc("status", {}, token);
      keepToken(token);
      refresh();
    } catch (error) {
      fill(problem, notice("bad", error.message));
    }
  };
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
  });
  return h(
    "form.card.sign-in.stack",
    { onsubmit },
    h("img", { src: "logo.svg", alt: "" }),
    h("h1", "Open your memory"),
    h(
      "p.lead",
      "Only you can read what your agents remember. This command opens the dashboard with your token:",
    ),
    command("slowave dashboard"),
    field("Or paste the link that it prints, or the token", input),
    problem,
    h("button.button.primary", "Continue"),
  );
}
