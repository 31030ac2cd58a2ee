// The panel's controls. A name is always set as text, never as markup.

export function element(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const short = (number) => Number(number.toPrecision(6));

// A slider and a box for its exact value. Gives a function that shows a value.
export function slider(parent, { label, low, high, value, whole, logarithmic }, onChange) {
  const [toTrack, fromTrack] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const row = element(parent, "div", { className: "slider" });
  element(row, "span", { textContent: label });
  const common = { ariaLabel: label, step: whole ? 1 : "any" };
  const box = element(row, "input", { type: "number", min: low, max: high, ...common });
  const track = element(row, "input", {
    type: "range", min: toTrack(low), max: toTrack(high), ...common,
  });
  let typing = false;
  const show = (number) => {
    if (!typing) box.value = short(number);
    track.value = toTrack(number);
  };
  const change = (number) => {
    const within = Math.min(Math.max(number, low), high);
    show(within);
    onChange(within);
  };
  track.oninput = () => change(short(fromTrack(track.valueAsNumber)));
  box.onfocus = box.oninput = () => { typing = true; };
  box.onblur = () => { typing = false; };
  box.onchange = () => {
    typing = false;
    change(Number.isNaN(box.valueAsNumber) ? fromTrack(track.valueAsNumber) : box.valueAsNumber);
  };
  show(value);
  return show;
}

// Radio buttons for pairs of a value and its label. The first is chosen.
export function options(parent, name, pairs, onChange) {
  const row = element(parent, "div", { className: "options", role: "radiogroup" });
  pairs.forEach(([value, text], index) => {
    const label = element(row, "label");
    const onchange = () => onChange(value);
    element(label, "input", { type: "radio", name, checked: index === 0, onchange });
    label.append(text);
  });
}

export function choice(parent, label, names, onChange) {
  const row = element(parent, "div", { className: "choice" });
  element(row, "span", { textContent: label });
  const select = element(row, "select", { ariaLabel: label });
  for (const name of names) element(select, "option", { value: name, textContent: name });
  select.onchange = () => onChange(select.value);
  return select;
}

// The two planes that cut one axis. They change `ends` in place, and never cross.
export function cut(parent, axis, ends, whole, onChange) {
  const row = element(parent, "div", { className: "cut" });
  element(row, "span", { textContent: axis });
  const [min, max] = ends;
  const gap = whole ? 1 : (max - min) / 100;
  ["from", "to"].forEach((word, side) => {
    const track = element(row, "input", {
      type: "range", ariaLabel: `Cut ${axis} ${word}`, min, max, step: whole ? 1 : "any",
    });
    track.value = ends[side];
    track.oninput = () => {
      const wanted = track.valueAsNumber;
      ends[side] = side ? Math.max(wanted, ends[0] + gap) : Math.min(wanted, ends[1] - gap);
      track.value = ends[side];
      track.title = short(ends[side]);
      onChange();
    };
  });
}

export function legend(parent, { ends, swatches }, palette) {
  parent.replaceChildren();
  const patch = (background, className = "") => {
    element(parent, "i", { className }).style.background = background;
  };
  const text = (textContent) => element(parent, "span", { textContent });
  if (swatches) {
    for (const [label, colour] of swatches) {
      patch(colour);
      text(label);
    }
    return;
  }
  const stops = Array.from({ length: 10 }, (_, stop) => 3 * Math.round((254 * stop) / 9))
    .map((at) => `rgb(${palette.subarray(at, at + 3)})`);
  text(ends[0]);
  patch(`linear-gradient(to right, ${stops})`, "ramp");
  text(ends[1]);
}
