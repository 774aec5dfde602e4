// One reply, with its verdict, its evidence and anything that the reader should know of it.

import { citation, element, link, marked } from "./dom.js";

const HAND_OFFS = { person: "Handed off: a person was asked for", topic: "Handed off: a listed topic" };

export function replyParts(reply) {
  const { attributes, text, source, related = [], notices = [], isCut } = reply;
  const remarks = [...notices, ...(isCut ? ["The reply reached its length limit, and is cut."] : [])];
  const links = related.filter((each) => each.url).map((each) => link(each.title, each.url));
  return [
    element("h2", {}, Object.values(attributes).flat().join(" · ")),
    element("p", { className: "text" }, text),
    links.length && element("p", { className: "related" }, ...links),
    ...remarks.map((remark) => element("p", { className: "notice" }, remark)),
    verdict(reply),
    source && evidence(source),
  ].filter(Boolean);
}

function verdict({ answerable, probability, threshold, pinned, hand_off: handOff }) {
  const said = pinned ? "A pinned answer" : HAND_OFFS[handOff];
  if (said) return element("p", { className: "verdict" }, said);
  if (typeof probability !== "number") return null;
  const scale = { value: probability, low: threshold, high: threshold, optimum: 1 };
  return element(
    "p",
    { className: "verdict" },
    element("meter", { ...scale, ariaLabel: "How likely it is to be answerable" }),
    ` ${answerable ? "Answerable" : "Not answerable"}: ` +
      `${probability.toFixed(2)} against a threshold of ${threshold.toFixed(2)}`,
  );
}

function evidence(source) {
  const details = element("details", { open: true });
  const reveal = () => requestAnimationFrame(() => details.scrollIntoView({ block: "nearest" }));
  details.append(
    element("summary", { onclick: reveal }, citation(source)),
    element("blockquote", {}, ...marked(source)),
    source.url && link("Open the article", source.url),
  );
  return details;
}
