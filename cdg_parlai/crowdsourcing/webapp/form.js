// One page of a study: contexts, replies and their questions, and in a chat the box to write in.
import { element } from "./elements.js";

export function pageForm(page, welcome, connection, act) {
  const ticks = { ...page.ticks, ...connection.unsent.ticks };
  const { isChat } = welcome;
  const parts = page.blocks.map((block, at) => {
    const own = page.contexts[block.item];
    return [
      !isChat && block.item !== page.blocks[at - 1]?.item && context(own, false),
      page.said[at] && element("p", { className: "turn partner" }, page.said[at]),
      // A chat's context soon scrolls away, so there a question repeats the definition.
      article(block, at, ticks, isChat ? own.attributes : []),
    ];
  });
  const box = page.turnsLeft > 0 && messageBox(page, welcome, connection);
  const button = element("button", {}, box ? "Send" : "Submit");

  function onchange({ target }) {
    if (target.type !== "radio") return;
    ticks[target.name] = Number(target.value);
    connection.keep({ ticks: { ...connection.unsent.ticks, [target.name]: ticks[target.name] } });
  }

  // The browser lets a form through only when all its questions are answered.
  async function onsubmit(event) {
    event.preventDefault();
    if (button.disabled) return;
    const [label, field] = [button.textContent, event.target.elements.message];
    Object.assign(button, { disabled: true, textContent: "Sending…" });
    const message = field && { text: field.value, turn: page.said.length };
    if (field) field.readOnly = true;
    await act(field ? "say" : "submit", { page: page.number, ticks, ...message });
    Object.assign(button, { disabled: false, textContent: label });
    if (field) field.readOnly = false;
  }

  const opening = isChat && context(Object.values(page.contexts)[0], true);
  const line = element("div", { className: "line" }, box, button);
  return element("form", { onchange, onsubmit }, opening, parts, line);
}

function context({ history, attributes, knowledge }, isChat) {
  const turn = (text, at) =>
    element("p", { className: (history.length - at) % 2 ? "turn partner" : "turn" }, text);
  const goal = isChat ? "The bot, not you, is trying to show" : "Each reply was meant to show";
  return element(
    "section",
    {},
    knowledge && [element("h2", {}, "Passage"), element("blockquote", {}, knowledge)],
    history.length && [element("h2", {}, "Conversation"), history.map(turn)],
    attributes.length && element("h2", {}, goal),
    attributes.map((each) =>
      element("p", {}, `${each.name}: `, element("strong", {}, each.value), definition(each)),
    ),
  );
}

function definition({ meaning, example } = {}) {
  return meaning && element("small", {}, `${meaning} For example: `, element("i", {}, example));
}

function article({ texts, questions }, at, ticks, attributes) {
  const reply = (text, side) => [
    element("h3", {}, texts.length > 1 ? `Reply ${side + 1}` : "Reply"),
    element("p", { className: "reply" }, text || "(no reply)"),
  ];
  const replies = texts.map((text, side) => element("div", {}, reply(text, side)));
  const fieldsets = questions.map(({ text, options, attribute }, number) => {
    const hint = definition(attributes.find(({ name }) => name === attribute));
    const name = `${at}/${number}`;
    const radios = options.map((label, index) => {
      const [value, checked] = [index + 1, ticks[name] === index + 1];
      const radio = element("input", { type: "radio", required: true, name, value, checked });
      return element("label", {}, radio, label);
    });
    return element("fieldset", {}, element("legend", {}, text, hint), radios);
  });
  return element("article", {}, element("div", { className: "replies" }, replies), fieldsets);
}

function messageBox(page, welcome, connection) {
  // A message that is kept for an earlier turn has been answered.
  const { message, turn } = connection.unsent;
  const field = element("input", {
    name: "message",
    required: true,
    autocomplete: "off",
    maxLength: welcome.mostCharacters,
    value: turn === page.said.length ? message : "",
    oninput: () => connection.keep({ message: field.value, turn: page.said.length }),
  });
  return element("label", {}, `Your message (${page.turnsLeft} to go)`, field);
}
