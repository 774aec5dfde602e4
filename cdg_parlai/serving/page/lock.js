// The form that asks for the API key. The key is kept for this tab only.

import { keep, recall } from "./storage.js";

const form = document.getElementById("unlock");
const input = document.getElementById("key");
const error = document.getElementById("error");
let typed = recall("api key", "");

export const key = () => typed;

export function onUnlock(start) {
  form.onsubmit = (event) => {
    event.preventDefault();
    if (/^[ -~]+$/.test(input.value.trim())) {
      keep("api key", (typed = input.value.trim()));
      start();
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
