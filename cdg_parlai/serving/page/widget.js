// The chat on a visitor's page. A shadow root keeps its styles and the page's apart.

import { json } from "./client.js";
import { button, element, following, link, linked } from "./dom.js";
import { keep, recall } from "./storage.js";

const NAME = `chat with ${import.meta.url}, version 1`;
const THUMBS = { 1: ["👍", "This helped"], "-1": ["👎", "This did not help"] };

const site = await json("public/site");
const stored = recall(NAME, { turns: [], draft: "", isOpen: false }); // a turn is {text, reply}
const save = () => keep(NAME, stored);
let isWaiting = false;

const log = element("div", { className: "log", role: "log", ariaLabel: "Chat", tabIndex: 0 });
const input = element("input", {
  ariaLabel: "Your question",
  placeholder: "Ask a question",
  autocomplete: "off",
  maxLength: site.limits.characters,
  value: stored.draft,
  oninput: () => {
    stored.draft = input.value;
    save();
  },
});
const launcher = button(site.name, () => setOpen(true), { className: "launcher" });
const panel = element(
  "section",
  { role: "dialog", ariaLabel: site.name, onkeydown: onKey, onkeyup: keepFromPage },
  element(
    "div",
    { className: "title" },
    element("strong", {}, site.name),
    button("×", () => setOpen(false), { ariaLabel: "Close the chat" }),
  ),
  log,
  element("form", { onsubmit: submit }, input, element("button", {}, "Send")),
  element("small", {}, "This is a bot.", site.log_days && ` Chats are kept for ${site.log_days} days.`),
);

// Or the page's own shortcuts would fire while a visitor types.
function keepFromPage(event) {
  event.stopPropagation();
}

function onKey(event) {
  keepFromPage(event);
  if (event.key === "Escape") setOpen(false);
}

function setOpen(isOpen, takesFocus = true) {
  [stored.isOpen, panel.hidden, launcher.hidden] = [isOpen, !isOpen, isOpen];
  save();
  log.scrollTop = log.scrollHeight;
  if (takesFocus) (isOpen ? input : launcher).focus();
}

function submit(event) {
  event.preventDefault();
  const text = input.value.trim();
  if (isWaiting || !text) return;
  stored.draft = input.value = "";
  send(text);
}

async function send(text) {
  const earlier = stored.turns.filter((each) => each.reply);
  const texts = [...earlier.flatMap((each) => [each.text, each.reply.text]), text];
  const messages = texts
    .map((each, at) => ({ role: at % 2 ? "assistant" : "user", content: within(each) }))
    .slice(-site.limits.messages);
  const turn = { text };
  const waiting = exchange(turn, element("p", { className: "answer" }, "…"));
  stored.turns.push(turn);
  save();
  log.append(waiting);
  log.scrollTop = log.scrollHeight;
  log.ariaBusy = isWaiting = true;
  try {
    turn.reply = await json("public/chat", { body: { messages } });
  } catch (error) {
    turn.isTooSoon = error.status === 429;
  }
  log.ariaBusy = isWaiting = false;
  save();
  following(log, () => waiting.lastChild.replaceWith(outcome(turn)));
}

const within = (text) => [...text].slice(0, site.limits.characters).join("");

const exchange = (turn, answer) =>
  element("div", { className: "turn" }, element("p", { className: "said" }, turn.text), answer);

function outcome(turn) {
  if (!turn.reply) return apology(turn);
  const { text, source, related, notices, turn: name } = turn.reply;
  const articles = related.map((each) => link(each.title, each.url));
  return element(
    "div",
    { className: "answer" },
    element("p", { className: "text" }, ...linked(text)),
    articles.length && element("p", { className: "links" }, "These may help:", ...articles),
    source && element("small", {}, "From: ", link(source.title || "the article", source.url)),
    ...notices.map((notice) => element("small", {}, notice)),
    name && thumbs(turn.reply),
  );
}

function apology(turn) {
  const reason = turn.isTooSoon
    ? "There are too many messages just now. Please wait a minute."
    : "Sorry, that did not get through.";
  const retry = (event) => {
    if (isWaiting) return;
    event.target.closest(".turn").remove();
    stored.turns.splice(stored.turns.indexOf(turn), 1);
    input.focus();
    send(turn.text);
  };
  const text = element("p", { className: "text" }, ...linked(`${reason} ${site.contact}`.trim()));
  return element("div", { className: "answer" }, text, button("Send it again", retry));
}

function thumbs(reply) {
  const row = element("p", { className: "thumbs" });
  const show = () => [...row.children].forEach((each) => (each.ariaPressed = +each.value === reply.thumb));
  const give = async (thumb) => {
    const body = { turn: reply.turn, thumb: thumb === reply.thumb ? 0 : thumb };
    reply.thumb = (await json("public/thumb", { body }).catch(() => reply)).thumb;
    save();
    show();
  };
  for (const [value, [sign, ariaLabel]] of Object.entries(THUMBS)) {
    row.append(button(sign, () => give(+value), { value, ariaLabel }));
  }
  show();
  return row;
}

// Black or white, whichever stands out more, by WCAG's luminance.
function inkOn(colour) {
  const digits = colour.length === 4 ? colour.replace(/\w/g, "$&$&") : colour;
  const [red, green, blue] = digits.match(/\w\w/g).map((pair) => {
    const share = parseInt(pair, 16) / 255;
    return share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4;
  });
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
}

const host = element("div", { id: "cdg-chat", lang: "en", hidden: true });
const styles = element("link", { rel: "stylesheet", href: new URL("widget.css", import.meta.url) });
styles.onload = () => {
  host.hidden = false;
  setOpen(stored.isOpen, false);
};
host.style.setProperty("--colour", site.colour);
host.style.setProperty("--on-colour", inkOn(site.colour));
host.attachShadow({ mode: "open" }).append(styles, launcher, panel);
log.append(element("p", { className: "answer" }, site.greeting));
log.append(...stored.turns.map((turn) => exchange(turn, outcome(turn))));
if (!document.body) await new Promise((ready) => addEventListener("DOMContentLoaded", ready));
document.body.append(host);
