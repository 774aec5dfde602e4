// Calls to the study's desk. Each is safe to repeat, so a lost one is simply sent again.
import { notify } from "./elements.js";

const LOST = "The connection is lost. Your answers are kept, and this page goes on by itself.";
const RETRY_MS = 1000;
const WAIT_MS = 15_000;
const REPLY_WAIT_MS = 120_000; // a chat's reply may queue behind others
let isLost = false;

// The study's answer, or null if it is out of reach. A proxy's error page is no JSON.
async function attempt(path, body, isQuiet) {
  const signal = AbortSignal.timeout(body?.text ? REPLY_WAIT_MS : WAIT_MS);
  const headers = { "Content-Type": "application/json" };
  const post = body && { method: "POST", headers, body: JSON.stringify(body) };
  let answer = null;
  try {
    const response = await fetch(path, { ...post, signal, keepalive: document.hidden });
    if (response.status === 409) location.reload(); // another study runs here now
    answer = await response.json();
    if (!response.ok && typeof answer.error !== "string") answer = null;
  } catch {}
  const wasLost = isLost;
  isLost = !answer && !isQuiet;
  if (isLost || wasLost) notify(isLost ? LOST : "");
  return answer;
}

export async function insist(send) {
  for (;;) {
    const answer = await send();
    if (answer) return answer;
    await new Promise((resolve) => {
      setTimeout(resolve, RETRY_MS);
      window.ononline = resolve;
    });
  }
}

export const fetchWelcome = () => insist(() => attempt("welcome"));

// It keeps in the browser what the study has not yet confirmed: ticks, and a half-written message.
export class Connection {
  constructor(study, rater, task) {
    this.caller = { study, rater, task };
    this.key = JSON.stringify([study, rater]);
    this.unsent = { page: -1, ticks: {}, message: "" };
    try {
      this.unsent = JSON.parse(localStorage.getItem(this.key)) ?? this.unsent;
    } catch {} // a frame, as on MTurk, may be denied storage
  }

  keep(changes) {
    Object.assign(this.unsent, changes);
    try {
      localStorage.setItem(this.key, JSON.stringify(this.unsent));
    } catch {}
  }

  turnTo(page) {
    if (page !== this.unsent.page) this.keep({ page, ticks: {}, message: "" });
  }

  async call(action, more) {
    const { page, ticks } = this.unsent;
    const isQuiet = page < 0 && action !== "open"; // the study may close behind the thanks
    const view = await attempt(`desk/${action}`, { ...this.caller, page, ticks, ...more }, isQuiet);
    if (view?.page?.number === this.unsent.page && Object.keys(ticks).length) {
      const isUnsent = ([name, option]) => view.page.ticks[name] !== option || ticks[name] !== option;
      this.keep({ ticks: Object.fromEntries(Object.entries(this.unsent.ticks).filter(isUnsent)) });
    }
    return view;
  }
}
