// The form that asks for the API key. The key is kept for this tab only.

import { keep, recall } from "./storage.js";

const form = document.getElementById("unlock");
const input = document.getElementById("key");
const error = document.getElementById("error");
let typed = recall("api key", "");

export const key = () => typed;

// Starts the page now, and again with each key. A late answer to an earlier try is dropped.
export function startWithKey(start) {
  let latest = null;
  const attempt = () => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    start(signal).catch((failure) => signal.aborted || showFailure(failure));
  };
  attempt();
  form.onsubmit = (event) => {
    event.preventDefault();
    if (/^[ -~]+$/.test(input.value.trim())) {
      keep("api key", (typed = input.value.trim()));
      attempt();
    } else {
      ask("A key has no accents or curly quotes. Copy it again.");
    }
  };
}

export function unlocked() {
  form.hidden = true;
  error.textContent = input.value = "";
}

export function showFailure({ code, message }) {
  if (code !== "invalid_api_key") error.textContent = message;
  else ask(typed ? "The server does not take that key. Enter its key." : "Enter the server's API key.");
}

function ask(message) {
  form.hidden = false;
  error.textContent = message;
  input.focus();
  input.select();
}
