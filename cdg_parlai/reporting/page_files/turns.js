// Filters and sorts the turns. All text goes in as text, never as markup.
const PAGE = 8;
const ORDERS = ["As in the task", "Lowest first", "Highest first", "Systems differ most"];
const { scores, turns } = JSON.parse(document.getElementById("data").textContent);
const [form, list, count, more] = ["filters", "turns", "count", "more"].map((id) => document.getElementById(id));
const chosen = (name) => form.elements[name].value;
let found = [];

for (const turn of turns) {
  turn.replies = turn.replies.map(([system, seed, text, judged, values]) => ({ system, seed, text, judged, values }));
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function offer(name, values, any) {
  const options = [...new Set(values)].map((value) => new Option(value, value));
  form.elements[name].append(...(any ? [new Option(any, "")] : []), ...options);
  form.elements[name].parentElement.hidden = options.length < 2 - (name === "missed");
}

function shownReplies(turn) {
  // A system with a single run is shown beside every seed of the others.
  const isSingle = (reply) => turn.replies.filter((each) => each.system === reply.system).length === 1;
  return turn.replies.filter((reply) => String(reply.seed) === chosen("seed") || isSingle(reply));
}

function matches(turn) {
  const replies = shownReplies(turn);
  const text = [...turn.history, turn.knowledge ?? "", ...replies.map((reply) => reply.text)].join("\n");
  const isMissed = (reply) => reply.system === chosen("missed") && reply.judged.some(([, isRight]) => !isRight);
  return (
    text.toLowerCase().includes(chosen("words").toLowerCase()) &&
    (!chosen("part") || turn.slices.includes(chosen("part"))) &&
    (!chosen("asked") || turn.asked.includes(chosen("asked"))) &&
    (!chosen("missed") || replies.some(isMissed))
  );
}

function rank(turn) {
  const order = form.elements.order.selectedIndex;
  const values = shownReplies(turn)
    .filter((reply) => order === 3 || !chosen("system") || reply.system === chosen("system"))
    .map((reply) => reply.values[form.elements.score.selectedIndex] ?? null)
    .filter((value) => value !== null);
  if (!values.length) return order && Number.MAX_VALUE;
  const mean = values.reduce((a, b) => a + b) / values.length;
  return [0, mean, -mean, Math.min(...values) - Math.max(...values)][order];
}

function replyCard({ system, text, judged, values }) {
  const marks = judged.map(([what, isRight]) =>
    element("span", isRight ? "judged" : "judged missed", `${isRight ? "✓" : "✗"} ${what}`),
  );
  const at = form.elements.score.selectedIndex;
  if (form.elements.order.selectedIndex && values[at] != null) {
    const [title, isShare] = scores[at];
    marks.push(element("small", "", `${title}: ${isShare ? (100 * values[at]).toFixed(1) : values[at].toFixed(2)}`));
  }
  return element("div", "", element("small", "", system), element("p", "", text.trim() || "(empty)"), ...marks);
}

function turnCard(turn) {
  const about = [turn.slices.at(-1), ...turn.asked].join(" · ");
  const header = element("header", "", element("small", "", about), element("b", "", turn.history.at(-1)));
  const before = [turn.knowledge, ...turn.history.slice(0, -1)].filter(Boolean);
  if (before.length) {
    const title = element("summary", "note", turn.knowledge ? "The passage and earlier turns" : "Earlier turns");
    header.append(element("details", "", title, ...before.map((text) => element("p", "", text))));
  }
  return element("article", "", header, element("div", "replies", ...shownReplies(turn).map(replyCard)));
}

function showMore() {
  list.append(...found.slice(list.children.length, list.children.length + PAGE).map(turnCard));
  count.textContent = `${found.length} of ${turns.length} turns match. ${list.children.length} are shown.`;
  more.hidden = list.children.length === found.length;
}

function refresh() {
  const ranked = turns.filter(matches).map((turn) => [rank(turn), turn]);
  found = ranked.sort((a, b) => a[0] - b[0]).map(([, turn]) => turn);
  form.elements.score.disabled = !form.elements.order.selectedIndex;
  form.elements.system.disabled = ![1, 2].includes(form.elements.order.selectedIndex);
  list.replaceChildren();
  showMore();
}

const replies = turns.flatMap((turn) => turn.replies);
offer("part", turns.flatMap((turn) => turn.slices), "Any");
offer("asked", turns.flatMap((turn) => turn.asked).sort(), "Anything");
offer("seed", replies.map((reply) => reply.seed).filter((seed) => seed !== null));
offer("missed", replies.filter((reply) => reply.judged.length).map((reply) => reply.system), "No filter");
offer("order", ORDERS);
offer("score", scores.map(([title]) => title));
offer("system", replies.map((reply) => reply.system), "All systems");
form.addEventListener("input", refresh);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
refresh();
