// Builds the page's elements. A string always becomes text, never markup.

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

export function notify(text) {
  document.getElementById("notice").textContent = text;
}
