// The chat and the page's settings, as this tab stores them.
//
// A turn is {text, replies, kept, state}. The chat goes on from replies[kept], and each other reply
// keeps the turns that followed it as `later`. A turn whose state is not "done" is no history.

import { keep, recall } from "./storage.js";

const NAME = "chat, version 1";

export const stored = recall(NAME, { turns: [], cleared: [], draft: "", knowledge: "" });
export const save = () => keep(NAME, stored);

for (const turn of stored.turns) if (turn.state === "writing") turn.state = "broken";

export const history = () =>
  stored.turns
    .filter((turn) => turn.state === "done")
    .flatMap((turn) => [
      { role: "user", content: turn.text },
      { role: "assistant", content: turn.replies[turn.kept].text },
    ]);

export function choose(turn, at) {
  turn.replies[turn.kept].later = stored.turns.splice(stored.turns.indexOf(turn) + 1);
  stored.turns.push(...(turn.replies[at].later?.splice(0) ?? []));
  turn.kept = at;
}

export function clear() {
  if (stored.turns.length) [stored.cleared, stored.turns] = [stored.turns, []];
}

export function swapWithCleared() {
  [stored.cleared, stored.turns] = [stored.turns, stored.cleared];
}
