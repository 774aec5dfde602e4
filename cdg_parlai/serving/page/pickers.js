// A row of attribute pickers for each combination to reply under.

const MOST_COMBINATIONS = 4;
const rows = document.getElementById("combinations");
const add = document.getElementById("add");
let changed = () => {};

export function combinations() {
  return rows.children.length ? [...rows.children].map(read) : [{}];
}

export function showPickers(model, chosen, onChange) {
  rows.replaceChildren();
  add.hidden = true;
  rows.oninput = changed = onChange;
  if (!Object.keys(model.attributes).length) return;
  add.onclick = () => {
    addRow(model, combinations().at(-1)).elements[0].focus();
    changed();
  };
  for (const each of chosen ?? [model.default_attributes]) addRow(model, each);
}

function read(row) {
  const chosen = [...row.elements].filter((picker) => picker.name && picker.value.trim());
  const valueOf = (picker) => (picker.options ? picker.value : picker.value.trim().split("\n"));
  return Object.fromEntries(chosen.map((picker) => [picker.name, valueOf(picker)]));
}

function addRow(model, chosen) {
  const row = document.getElementById("combination").content.firstElementChild.cloneNode(true);
  const remove = row.querySelector("button");
  for (const [name, values] of Object.entries(model.attributes)) {
    const picker = document.createElement(values ? "select" : "textarea");
    picker.name = name;
    if (values) {
      // A request cannot take away an attribute that the server was started with.
      if (!Object.hasOwn(model.default_attributes, name)) picker.add(new Option("any", ""));
      for (const value of values) picker.add(new Option(value, value));
    } else {
      picker.placeholder = "A sentence on each line";
    }
    const value = [chosen, model.default_attributes].find((each) => Object.hasOwn(each, name));
    picker.value = value ? [value[name]].flat().join("\n") : "";
    const label = document.createElement("label");
    label.append(name, picker);
    remove.before(label);
  }
  remove.onclick = () => {
    row.remove();
    renumber();
    add.focus();
    changed();
  };
  rows.append(row);
  renumber();
  return row;
}

function renumber() {
  [...rows.children].forEach((row, index) => {
    row.querySelector("legend").textContent = `Reply ${index + 1}`;
    row.querySelector("button").hidden = rows.children.length === 1;
  });
  add.hidden = rows.children.length === MOST_COMBINATIONS;
}
