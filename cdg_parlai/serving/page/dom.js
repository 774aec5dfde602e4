// Building elements. Text only ever enters a page as text.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

export function link(text, href) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return text;
  return element("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);
}

const ADDRESS = /(https?:\/\/[^\s<>()"]*[^\s<>()".,;:!?']|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)/;

// A text's parts, with its web and mail addresses as links that show where they lead.
export const linked = (text) =>
  text.split(ADDRESS).map((part, at) => {
    return at % 2 ? link(part, part.includes("://") ? part : `mailto:${part}`) : part;
  });

// The server counts characters, and a JavaScript string counts an emoji twice.
export function marked({ text, spans = [] }) {
  const characters = [...text];
  const edges = [0, ...spans.flat(), characters.length];
  return edges.slice(1).map((end, at) => {
    const part = characters.slice(edges[at], end).join("");
    return at % 2 ? element("mark", {}, part) : part;
  });
}

export function citation({ file, number, place, section }) {
  const where = [file, `passage ${number}`, place].filter(Boolean).join(", ");
  return [where, section].filter(Boolean).join(": ");
}

// Makes a change to a log, and follows it down only if the reader was at the end.
export function following(log, change) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  change();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}
