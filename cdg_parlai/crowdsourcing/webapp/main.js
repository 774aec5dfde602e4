// A rater's way through a study. The address says only who they are: the study says where they are.
import { Connection, fetchWelcome, insist } from "./connection.js";
import { element, notify } from "./elements.js";
import { pageForm } from "./form.js";

const welcome = await fetchWelcome();
const query = new URLSearchParams(location.search);
const stage = document.getElementById("stage");
const count = element("p", { className: "faint" });
const instructions = instructionsPanel();
let connection;
let shown; // what is on the stage, which is rebuilt only when that changes
let acts = 0; // odd while one is under way

history.scrollRestoration = "manual"; // or Back would jump to where Submit was
// The second half of a double click on Submit would land on the next page.
stage.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
document.title = welcome.title;
document.querySelector("header").append(element("h1", {}, welcome.title), instructions, count);
if (!welcome.handInUrl) {
  const rater = query.get("worker_id") ?? query.get("PROLIFIC_PID");
  if (rater) begin(rater, "");
  else stage.replaceChildren(signIn());
} else if (query.get("workerId") && query.get("assignmentId") !== "ASSIGNMENT_ID_NOT_AVAILABLE") {
  begin(query.get("workerId"), query.get("hitId") ?? "");
} else {
  stage.replaceChildren(status("Accept this HIT to get a page."));
}

// Whether the study took the rater in.
async function begin(rater, task) {
  connection = new Connection(welcome.study, rater, task);
  stage.replaceChildren("Loading…");
  if (!(await act("open"))) {
    stage.replaceChildren();
    return false;
  }
  // A closing tab is hidden first, so this also sends its last ticks.
  document.addEventListener("visibilitychange", beat);
  addEventListener("popstate", () => {
    notify("A page that you have sent cannot be changed.");
    stage.addEventListener("change", () => notify(""), { once: true });
  });
  beatForEver();
  return true;
}

async function beatForEver() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, welcome.beatSeconds * 1000));
    await beat();
  }
}

async function beat() {
  const before = acts;
  const view = await connection.call("stay");
  if (view && !view.error && acts === before && acts % 2 === 0) show(view); // or it is stale
}

async function act(action, more) {
  if (acts % 2) return false;
  acts += 1;
  const view = await insist(() => connection.call(action, more));
  acts += 1;
  notify(view.error ?? "");
  if (view.error) return false;
  // One step for Back to undo, so that it does not throw the rater out of the study.
  if (action === "submit" && !history.state && !welcome.handInUrl) history.pushState(true, "");
  show(view);
  return true;
}

function show(view) {
  const { page, pagesSent, pagesLeft, code } = view;
  count.textContent = `Pages that you have sent: ${pagesSent}.`;
  if (page && !welcome.handInUrl) count.append(` Pages left, with this one: ${pagesLeft}.`);
  document.getElementById("code").hidden = !code;
  document.querySelector("#code strong").textContent = code;

  const number = view.isTaskDone ? undefined : page?.number;
  const parts = number === undefined ? [view.isTaskDone, pagesLeft > 0, view.isWanted] : [page.said];
  const now = { number, state: JSON.stringify([pagesSent, ...parts]) };
  if (now.number !== shown?.number || now.state !== shown?.state) {
    connection.turnTo(number ?? -1);
    const isNewPage = !shown || number !== shown.number;
    if (isNewPage) instructions.open = number !== undefined && !pagesSent;
    stage.replaceChildren(number === undefined ? ending(view) : pageForm(page, welcome, connection, act));
    if (isNewPage && shown) scrollTo(0, 0);
    focus(isNewPage);
    shown = now;
    if (view.isTaskDone) stage.querySelector("form").submit();
  }
  if (pagesSent && !pagesLeft && !view.isThanked) connection.call("thanked");
}

// In a chat the box keeps the focus. After the last turn it goes to the first open question.
function focus(isNewPage) {
  const next = stage.querySelector("[name=message]") ?? (!isNewPage && stage.querySelector("input:invalid"));
  if (next) next.focus({ preventScroll: isNewPage });
}

function ending({ pagesSent, pagesLeft, isWanted, isTaskDone }) {
  if (isTaskDone) return handIn();
  if (pagesLeft) {
    const button = element("button", { onclick: () => act("open") }, "Open it");
    return element("div", { className: "line" }, status("A page is free for you to rate."), button);
  }
  const later = isWanted ? " Others have the remaining pages open; if one is freed, it is offered here." : "";
  if (welcome.handInUrl) return status(`There is no page for you now, so please return this HIT.${later}`);
  if (!pagesSent) return status(`This study has no page for you now.${later}`);
  return status(`There is nothing more for you to rate. Thank you!${later}`);
}

// MTurk wants the assignment's ID and at least one answer.
function handIn() {
  const fields = Object.entries({ assignmentId: query.get("assignmentId"), saved: "yes" });
  return element(
    "form",
    { className: "line", method: "post", action: welcome.handInUrl },
    fields.map(([name, value]) => element("input", { type: "hidden", name, value })),
    status("Your page is saved. Thank you!"),
    element("button", {}, "Hand in the HIT"),
  );
}

function status(text) {
  return element("p", { role: "status" }, text);
}

function signIn() {
  const field = element("input", { required: true, pattern: ".*\\S.*", maxLength: 60 });
  async function onsubmit(event) {
    event.preventDefault();
    const rater = field.value.trim().toLowerCase();
    if (!(await begin(rater, ""))) return stage.replaceChildren(signIn());
    history.replaceState(null, "", `?${new URLSearchParams({ worker_id: rater })}`);
  }
  const label = element("label", {}, "Your name, the same each time you come", field);
  return element("form", { className: "line", onsubmit }, label, element("button", {}, "Start"));
}

function instructionsPanel() {
  const row = (tag, texts) => element("tr", {}, texts.map((text) => element(tag, {}, text)));
  const head = element("thead", {}, row("th", ["Last turn", "Reply", "How we would rate it"]));
  const rows = welcome.examples.map(({ turn, reply, verdict }) => row("td", [turn, reply, verdict]));
  return element(
    "details",
    { open: true },
    element("summary", {}, "Instructions and examples"),
    welcome.instructions.map((text) => element("p", {}, text)),
    rows.length && element("table", {}, head, element("tbody", {}, rows)),
  );
}
