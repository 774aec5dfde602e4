// The conversation. It lives in this tab's storage, and all text enters the page as text.

import { complete, describeModel, setKey } from "./client.js";
import { combinations, showPickers } from "./pickers.js";

const byId = (id) => document.getElementById(id);
let model = null;
let writing = null; // aborts the replies under way
let turns = []; // each {text, replies, kept}: the chat goes on from replies[kept]

const storageKey = () => `chat/${model.id}`;
const save = () => sessionStorage.setItem(storageKey(), JSON.stringify(turns));

async function start() {
  try {
    model = await describeModel();
  } catch (error) {
    const isLocked = error.code === "invalid_api_key";
    byId("unlock").hidden = !isLocked;
    byId("error").textContent = isLocked ? "This server needs its API key." : error.message;
    byId("key").focus();
    return;
  }
  byId("error").textContent = "";
  byId("unlock").hidden = true;
  byId("settings").hidden = false;
  document.title = byId("name").textContent = model.id;
  byId("passage").hidden = !("passages" in model);
  byId("passage-name").textContent = model.passages
    ? "A passage to answer from, in place of the documents"
    : "The passage to answer from";
  byId("settings").open = !model.passages || Object.keys(model.attributes).length > 0;
  showPickers(model);
  turns = JSON.parse(sessionStorage.getItem(storageKey())) ?? [];
  turns.forEach(showTurn);
  byId("text").focus();
}

async function send(text) {
  const earlier = turns.flatMap((turn) => [
    { role: "user", content: turn.text },
    { role: "assistant", content: turn.replies[turn.kept].text },
  ]);
  const messages = [...earlier, { role: "user", content: text }].slice(-model.limits.messages);
  const replies = combinations().map((attributes) => ({ attributes, text: "" }));
  const turn = { text, replies, kept: 0 };
  const section = showTurn(turn, turns.length);
  const cards = section.querySelectorAll("article");
  setWriting(new AbortController());
  try {
    await Promise.all(replies.map((reply, at) => write(reply, messages, cards[at])));
    turns.push(turn);
    save();
  } catch (error) {
    writing.abort();
    if (section.isConnected) byId("text").value ||= text;
    section.remove();
    if (error.name !== "AbortError") byId("error").textContent = error.message;
  }
  setWriting(null);
}

async function write(reply, messages, card) {
  const request = { messages, attributes: reply.attributes, knowledge: byId("knowledge").value };
  for await (const chunk of complete(request, writing.signal)) {
    const { answerable, answerable_prob: probability, source, related } = chunk;
    reply.text += chunk.choices[0].delta.content ?? "";
    fill(card, Object.assign(reply, { answerable, probability, source, related }));
  }
}

function setWriting(controller) {
  writing = controller;
  byId("send").textContent = writing ? "Stop" : "Send";
  byId("log").ariaBusy = Boolean(writing);
  if (writing) byId("error").textContent = "";
}

function showTurn(turn, number) {
  const section = document.createElement("section");
  const said = Object.assign(document.createElement("p"), { className: "said" });
  const row = Object.assign(document.createElement("div"), { className: "replies" });
  said.textContent = turn.text;
  section.append(said, row);
  byId("log").append(section);
  turn.replies.forEach((reply, at) => {
    const card = row.appendChild(byId("reply").content.firstElementChild.cloneNode(true));
    card.querySelector("h2").textContent = Object.values(reply.attributes).flat().join(" · ");
    card.querySelector(".keep").hidden = turn.replies.length === 1;
    Object.assign(card.querySelector("input"), {
      name: `kept-${number}`,
      checked: at === turn.kept,
      onchange: () => {
        turn.kept = at;
        save();
      },
    });
    fill(card, reply);
  });
  return section;
}

// The server counts characters, and a JavaScript string counts an emoji twice.
function marked({ text, spans = [] }) {
  const characters = [...text];
  const edges = [0, ...spans.flat(), characters.length];
  return edges.slice(1).map((end, at) => {
    const part = characters.slice(edges[at], end).join("");
    return at % 2 ? Object.assign(document.createElement("mark"), { textContent: part }) : part;
  });
}

function link({ title, url }) {
  const settings = { href: url, textContent: title, target: "_blank", rel: "noopener noreferrer" };
  return Object.assign(document.createElement("a"), settings);
}

function fill(card, { text, answerable, probability, source, related = [] }) {
  card.querySelector(".text").textContent = text;
  card.querySelector("nav").replaceChildren(...related.filter((each) => each.url).map(link));
  if (probability !== undefined) {
    const threshold = model.answerable_threshold;
    card.querySelector(".verdict").hidden = false;
    const scale = { value: probability, low: threshold, high: threshold, optimum: 1 };
    Object.assign(card.querySelector("meter"), scale);
    card.querySelector(".verdict span").textContent =
      `${answerable ? "Answerable" : "Not answerable"}: ` +
      `${probability.toFixed(2)} against a threshold of ${threshold.toFixed(2)}`;
  }
  if (source) {
    card.querySelector("details").hidden = false;
    const place = [source.file, `passage ${source.number}`, source.place].filter(Boolean).join(", ");
    card.querySelector("summary").textContent = [place, source.section].filter(Boolean).join(": ");
    Object.assign(card.querySelector("details a"), { href: source.url, hidden: !source.url });
    card.querySelector("blockquote").replaceChildren(...marked(source));
  }
  byId("log").scrollTop = byId("log").scrollHeight;
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("text").value.trim();
  if (!model || writing || !text) return;
  byId("text").value = "";
  send(text);
};

byId("send").onclick = (event) => {
  // Enter in the text box clicks this button too, and should not stop a reply.
  if (writing && (event.detail > 0 || document.activeElement === event.target)) {
    event.preventDefault();
    writing.abort();
  }
};

byId("reset").onclick = () => {
  byId("log").replaceChildren();
  writing?.abort();
  turns = [];
  if (model) save();
  byId("text").focus();
};

byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  setKey(byId("key").value);
  start();
};

start();
