import { apiKey } from "./kit/api.js";
import { h } from "./kit/dom.js";
import { field, notice } from "./kit/parts.js";

export function signIn(reason, done) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    apiKey.set(input.value.trim());
    done();
  };
  return h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    h(
      "p",
      { class: "muted" },
      "Enter this server's ",
      h("code", {}, "DEEPCF_API_KEY"),
      ". It is kept in this tab only.",
    ),
    h("input", { autocomplete: "username", value: "DeepCF", hidden: true }), // for password managers
    reason && notice("bad", reason),
    field("API key", input),
    h("button", { class: "primary" }, "Continue"),
  );
}
