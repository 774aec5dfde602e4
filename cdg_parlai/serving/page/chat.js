// The chat page: sending turns, and showing the conversation.

import { complete, json } from "./client.js";
import { choose, clear, history, save, stored, swapWithCleared } from "./conversation.js";
import { button, element, following } from "./dom.js";
import { key, showFailure, startWithKey, unlocked } from "./lock.js";
import { combinations, showPickers } from "./pickers.js";
import { replyParts } from "./reply_card.js";

const byId = (id) => document.getElementById(id);
const log = byId("log");
const UNANSWERED = { stopped: "Stopped.", broken: "This message was not answered." };
let model = null;
let writing = null; // aborts the replies under way

function keep() {
  if (!save()) byId("error").textContent = "This tab cannot store the chat, so a reload will lose it.";
}

// The server may have been started again with another model, so each turn asks anew.
async function meetModel(signal) {
  const [card] = (await json("v1/models", { key: key(), signal })).data;
  const identity = JSON.stringify([card.id, card.attributes, "passages" in card]);
  const isAnother = Boolean(stored.model) && stored.model !== identity;
  unlocked();
  if (!model || isAnother) showSettings(card, isAnother ? null : stored.combinations);
  [model, stored.model] = [card, identity];
  if (isAnother) throw new Error(`The server now runs ${card.id}. Check the settings, and go on.`);
}

function showSettings(card, chosen) {
  const hasPickers = Object.keys(card.attributes).length > 0;
  document.title = byId("name").textContent = card.id;
  byId("settings").hidden = false;
  byId("settings").open = matchMedia("(width > 40rem)").matches && (!card.passages || hasPickers);
  byId("passage").hidden = !("passages" in card);
  byId("passage-name").textContent = card.passages
    ? "A passage to answer from, in place of the documents"
    : "The passage to answer from";
  showPickers(card, chosen, noteSettings);
  noteSettings();
}

function noteSettings() {
  Object.assign(stored, { combinations: combinations(), knowledge: byId("knowledge").value });
  const values = stored.combinations.map((each) => Object.values(each).flat().join(" · "));
  const chosen = [...values, passage() && "a passage"].filter(Boolean).join("; ");
  byId("chosen").textContent = chosen && `: ${chosen}`;
  keep();
}

const passage = () => (byId("passage").hidden ? "" : byId("knowledge").value.trim());

async function send(text) {
  const turn = { text, replies: [], kept: 0, state: "writing" };
  const messages = [...history(), { role: "user", content: text }];
  const { signal } = (writing = new AbortController());
  stored.turns.push(turn);
  byId("error").textContent = "";
  show();
  log.scrollTop = log.scrollHeight;
  try {
    await meetModel(signal);
    turn.replies = combinations().map((attributes) => ({ attributes, text: "" }));
    const recent = messages.slice(-model.limits.messages);
    await Promise.all(turn.replies.map((reply) => write(turn, reply, recent, signal)));
    turn.state = "done";
  } catch (error) {
    turn.state = signal.aborted ? "stopped" : "broken";
    if (!signal.aborted) showFailure(error);
    writing.abort();
  }
  writing = null;
  show();
}

async function write(turn, reply, messages, signal) {
  const request = { messages, attributes: reply.attributes, knowledge: passage() };
  for await (const chunk of complete(request, { key: key(), signal })) {
    const { answerable, answerable_prob: probability, source, related, notices } = chunk;
    const { delta, finish_reason: ending } = chunk.choices[0];
    reply.text += delta.content ?? "";
    Object.assign(reply, { answerable, probability, source, related, notices });
    Object.assign(reply, { pinned: chunk.pinned, hand_off: chunk.hand_off });
    Object.assign(reply, { threshold: model.answerable_threshold, isCut: ending === "length" });
    if (stored.turns.at(-1) === turn) following(log, () => log.lastChild.replaceWith(section(turn)));
  }
}

// Only what has changed is drawn again, so a screen reader and a selection are left alone.
function show() {
  following(log, () => {
    stored.turns.forEach((turn, at) => {
      const shown = log.children[at];
      if (!shown) log.append(section(turn));
      else if (shown.turn !== turn || shown.state !== turn.state) shown.replaceWith(section(turn));
    });
    while (log.children.length > stored.turns.length) log.lastChild.remove();
  });
  log.ariaBusy = byId("send").ariaDisabled = Boolean(writing);
  if (!writing && document.activeElement === byId("stop")) byId("text").focus();
  byId("stop").hidden = !writing;
  byId("undo").hidden = !stored.cleared.length;
  keep();
}

function section(turn) {
  const said = element("p", { className: "said" }, turn.text);
  const cards = turn.replies
    .filter((reply) => reply.text || !UNANSWERED[turn.state])
    .map((reply, at) => element("article", {}, ...replyParts(reply), chooser(turn, at)));
  const retry = () => {
    if (writing) return;
    stored.turns.splice(stored.turns.indexOf(turn), 1);
    byId("text").focus();
    send(turn.text);
  };
  const note = UNANSWERED[turn.state];
  return element(
    "section",
    { turn, state: turn.state },
    said,
    element("div", { className: "replies" }, ...cards),
    note && element("p", { className: "notice" }, `${note} `, button("Send it again", retry)),
  );
}

function chooser(turn, at) {
  if (turn.state !== "done" || turn.replies.length === 1) return null;
  const onchange = () => {
    if (writing) stored.turns.at(-1).state = "stopped";
    writing?.abort();
    choose(turn, at);
    show();
  };
  const name = `kept-${(turn.id ??= Math.random())}`;
  const radio = element("input", { type: "radio", name, checked: at === turn.kept, onchange });
  return element("label", { className: "keep" }, radio, " Go on from this reply");
}

function changeChat(change) {
  writing?.abort();
  change();
  show();
  byId("text").focus();
}

async function start(signal) {
  await meetModel(signal);
  const hasMovedOn = !document.activeElement.matches("body, #unlock *");
  if (!hasMovedOn) byId("text").focus();
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("text").value.trim();
  if (writing || !text) return;
  stored.draft = byId("text").value = "";
  send(text);
};
byId("text").oninput = () => {
  stored.draft = byId("text").value;
  keep();
};
byId("knowledge").oninput = noteSettings;
byId("stop").onclick = () => writing?.abort();
byId("reset").onclick = () => changeChat(clear);
byId("undo").onclick = () => changeChat(swapWithCleared);
byId("text").value = stored.draft;
byId("knowledge").value = stored.knowledge;
show();
startWithKey(start);
