// The owner's page: groups of like questions, why each got its reply, and the pins.

import { call, json } from "./client.js";
import { button, citation, element, marked } from "./dom.js";
import { key, showFailure, startWithKey, unlocked } from "./lock.js";

const byId = (id) => document.getElementById(id);
const VIEWS = {
  unanswered: "Unanswered",
  disliked: "Disliked",
  handed_off: "Handed off",
  answered: "Answered",
};
const WITHOUT_A_SEARCH = {
  pinned: "It matched a pinned answer.",
  person: "It asked for a person.",
  topic: "It matched a hand-off topic.",
};
let state = null;
let view = "unanswered";

const ask = (route, options) => json(`owner/${route}`, { key: key(), ...options });
const reporting = (work) => (event) => work(event).catch(showFailure);
const faint = (text) => element("p", { className: "faint" }, text);
const times = (count) => (count === 1 ? "once" : `${count} times`);

async function start(signal) {
  showState(await ask("state", { signal }));
  unlocked();
  if (state.log) await showGroups(view);
}

function showState(next) {
  const { log, pins, problems } = (state = next);
  byId("content").hidden = false;
  byId("export").hidden = byId("views").hidden = !log;
  byId("problems").replaceChildren(...problems.map((problem) => element("p", {}, problem)));
  byId("summary").textContent = log
    ? summary(log)
    : "No turns are kept. Start the server with --log FILE to see what visitors ask.";
  byId("pinning").hidden = !pins;
  byId("pins-file").textContent = pins && `They are kept in ${pins.file}, which you can also edit.`;
  byId("pins").replaceChildren(...(pins?.rows ?? []).map(pinItem));
}

function summary({ days, counts }) {
  const total = (...outcomes) => outcomes.reduce((sum, each) => sum + (counts[each] ?? 0), 0);
  return (
    `Questions in the last ${days} days: ${total("answered", "pinned")} answered, ` +
    `${total("refused")} unanswered and ${total("person", "topic")} handed off.`
  );
}

async function showGroups(chosen) {
  view = chosen;
  for (const tab of byId("views").children) tab.ariaPressed = tab.value === view;
  byId("groups").replaceChildren(element("li", {}, "Grouping the questions…"));
  const groups = await ask(`groups/${chosen}`);
  if (chosen !== view) return;
  const items = groups.length ? groups.map(groupItem) : [element("li", {}, "There are none.")];
  byId("groups").replaceChildren(...items);
}

function groupItem({ count, turns }) {
  const [first, ...others] = turns;
  const alike = others.map((turn) => turn.question).join(" · ");
  return element(
    "li",
    {},
    element("p", { className: "question" }, first.question),
    faint(`Asked ${times(count)}${alike && `, also as: ${alike}`}`),
    element("p", { className: "text" }, first.answer),
    element("details", {}, element("summary", {}, "Why this reply"), ...turns.flatMap(reasons)),
    state.pins && button("Pin an answer", () => edit({ question: first.question })),
  );
}

function reasons({ question, earlier, time, outcome, evidence }) {
  const when = new Date(time * 1000).toLocaleString();
  return [
    element("p", { className: "question" }, question),
    faint(`Last asked ${when}${earlier && `, after: ${earlier}`}`),
    element("p", {}, WITHOUT_A_SEARCH[outcome] ?? decision(outcome, evidence)),
    element("ol", {}, ...evidence.map((each, at) => passageItem(each, !at && outcome === "answered"))),
  ];
}

function decision(outcome, evidence) {
  if (!evidence.length) return "No passage of the documents was read.";
  const rule = "The passage likeliest to answer comes first, and the search breaks a near tie.";
  const result = outcome === "refused" ? "did not pass" : "passed";
  return `${rule} It ${result} the threshold, which is now ${state.threshold?.toFixed(2)}.`;
}

function passageItem(passage, isQuoted) {
  const { probability, search_score: score } = passage;
  const likely = probability === null ? "" : `Likelihood of answering ${probability.toFixed(2)}. `;
  return element(
    "li",
    {},
    faint(`${citation(passage)}. ${likely}Search score ${score.toFixed(2)}.`),
    element("blockquote", {}, ...(isQuoted ? marked(passage) : [passage.text])),
  );
}

function pinItem(pin) {
  const remove = async () => {
    edit(pin);
    showState(await ask("unpin", { body: { question: pin.question } }));
    byId("saved").textContent = "Removed. Save it again to undo that.";
  };
  return element(
    "li",
    {},
    element("p", { className: "question" }, pin.question),
    pin.hand_off && faint("This topic goes to a person."),
    pin.answer && element("p", { className: "text" }, pin.answer),
    element("p", {}, button("Edit", () => edit(pin)), " ", button("Remove", reporting(remove))),
  );
}

function edit({ question, answer = "", hand_off: handOff = false }) {
  const fields = byId("pin").elements;
  [fields.question.value, fields.answer.value, fields.hand_off.checked] = [question, answer, handOff];
  byId("saved").textContent = "";
  fields.answer.focus();
}

function typedPin() {
  const { question, answer, hand_off: handOff } = byId("pin").elements;
  return { question: question.value, answer: answer.value, hand_off: handOff.checked };
}

byId("pin").onsubmit = async (event) => {
  event.preventDefault();
  const pin = typedPin();
  try {
    showState(await ask("pin", { body: pin }));
    const hasMovedOn = JSON.stringify(typedPin()) !== JSON.stringify(pin);
    if (!hasMovedOn) event.target.reset();
    byId("saved").textContent = "Saved. Visitors get it from now on.";
  } catch (error) {
    byId("saved").textContent = error.message;
    if (error.status === 401) showFailure(error);
  }
};

byId("export").onclick = reporting(async () => {
  const href = URL.createObjectURL(await (await call("owner/turns.csv", { key: key() })).blob());
  element("a", { href, download: "turns.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});

for (const [value, name] of Object.entries(VIEWS)) {
  byId("views").append(button(name, reporting(() => showGroups(value)), { value }));
}
startWithKey(start);
