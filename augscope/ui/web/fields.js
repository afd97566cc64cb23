// One control for each kind of parameter. A builder returns its element and `show(field)`, which displays a value.
// `edit(value)` reports a change.

const tidy = number => Number.isInteger(number) ? number : Number(number.toPrecision(6));

function heading(field, ...rest) {
  const help = el("span", {className: "as-help", tabIndex: 0, role: "note", "aria-label": field.help, "data-help": field.help}, icon("help"));
  return el("div", {className: "as-heading"}, el("span", {className: "as-label"}, field.label), field.help && help, ...rest);
}

function slider(label, field, oninput) {
  const input = el("input", {type: "range", "aria-label": label, step: field.step, title: field.help});
  input.oninput = () => oninput(input.valueAsNumber);
  return input;
}

// A typed value may lie beyond the slider's usual span, which then grows to hold it.
function showSliders(track, sliders, field, values) {
  const held = track.matches(":active") || track.matches(":focus-within") ? track.span : null;
  const [low, high] = track.span = [
    Math.min(field.span[0], ...values, held?.[0] ?? Infinity), Math.max(field.span[1], ...values, held?.[1] ?? -Infinity)];
  // Steps count from the lower end, so that end is put on a step.
  const min = tidy(Math.floor(low / field.step + 1e-9) * field.step);
  sliders.forEach((input, index) => {
    input.hidden = index >= values.length;
    Object.assign(input, {min, max: high, value: values[index] ?? high});
  });
  const share = value => `${100 * (value - min) / (high - min || 1)}%`;
  track.style.setProperty("--from", values.length > 1 ? share(Math.min(...values)) : "0%");
  track.style.setProperty("--to", share(Math.max(...values)));
  track.classList.toggle("as-pair", values.length > 1);
}

function numberBox(label, field, onchange) {
  const input = el("input", {type: "number", step: "any", "aria-label": `${label} value`, placeholder: field.unset ?? ""});
  input.onchange = () => onchange(input.value === "" ? null : input.valueAsNumber);
  input.oninput = () => { input.typing = true; };
  input.onblur = () => { input.typing = false; };
  input.addEventListener("change", () => { input.typing = false; }, {capture: true});
  input.onkeydown = event => {
    const direction = {ArrowUp: 1, ArrowDown: -1}[event.key];
    if (!direction) return;
    event.preventDefault();
    input.typing = false;
    onchange(tidy((input.valueAsNumber || 0) + direction * field.step));
  };
  return input;
}

function showBoxes(boxes, values) {
  boxes.forEach((input, index) => {
    input.hidden = index >= Math.max(values.length, 1);
    input.classList.toggle("as-unset", !values.length);
    if (!input.typing) input.value = index < values.length ? tidy(values[index]) : "";
  });
}

function numberField(field, edit) {
  let values = [];
  const set = index => number => {
    if (number === null) return edit(field.unset ? null : field.value);
    if (values.length < 2) return edit(number);
    // One end pushes the other ahead of it, so that two thumbs on one spot never lock.
    edit(index ? [Math.min(values[0], number), number] : [number, Math.max(values[1], number)]);
  };
  const names = [field.label, `${field.label}, upper end`];
  const sliders = names.map((name, index) => slider(name, field, set(index)));
  const boxes = names.map((name, index) => numberBox(name, field, set(index)));
  const spread = iconButton("casino", "Draw from a range", () => {
    const [low, high] = field.span, value = values[0] ?? low, reach = Math.ceil((high - low) / 8 / field.step) * field.step;
    if (values.length > 1) return edit(tidy(Math.round((values[0] + values[1]) / 2 / field.step) * field.step));
    edit([Math.max(value - reach, Math.min(low, value)), Math.min(value + reach, Math.max(high, value))].map(tidy));
  });
  const clear = iconButton("close", `Set to ${field.unset}`, () => edit(null));
  const track = el("div", {className: "as-track"}, ...sliders);
  const element = el("div", {}, heading(field, field.unset && clear, field.drawn && spread, ...boxes), track);
  return [element, now => {
    field = now;
    values = [now.value ?? []].flat();
    showBoxes(boxes, values);
    showSliders(track, sliders, now, values.length ? values : [now.span[0]]);
    track.classList.toggle("as-unset", !values.length);
    clear.hidden = !values.length;
    spread.hidden = !values.length;
    spread.setAttribute("aria-pressed", values.length > 1);
  }];
}

function sizeField(field, edit) {
  let values = [];
  const axes = ["depth", "height", "width"].slice(-field.axes);
  const boxes = axes.map((axis, index) => numberBox(`${field.label} ${axis}`, field, number =>
    edit(number === null ? (field.unset ? null : field.value) : values.length ? values.with(index - axes.length, number) : number)));
  boxes.forEach((box, index) => { box.title = axes[index]; });
  const input = slider(field.label, field, edit), track = el("div", {className: "as-track"}, input);
  const clear = iconButton("close", `Set to ${field.unset}`, () => edit(null));
  return [el("div", {}, heading(field, field.unset && clear, ...boxes), track), now => {
    field = now;
    values = now.value === null ? [] : Array.isArray(now.value) ? now.value.slice(-axes.length) : axes.map(() => now.value);
    // A size without a depth fills the last two boxes.
    const unused = values.length ? axes.length - values.length : 0;
    showBoxes([...boxes.slice(unused), ...boxes.slice(0, unused)], values);
    showSliders(track, [input], now, [values.length ? Math.max(...values) : now.span[0]]);
    track.classList.toggle("as-unset", !values.length);
    clear.hidden = !values.length;
  }];
}

function positionField(field, edit, panel) {
  let timer = null;
  const go = value => edit(clamp(Math.round(value), ...field.span));
  const byHand = value => {
    setPlaying(false);
    go(value);
  };
  const setPlaying = playing => {
    clearInterval(timer);
    timer = playing ? setInterval(tick, 1000 / field.pace) : null;
    play.replaceChildren(icon(playing ? "pause" : "play_arrow"));
    play.title = play.ariaLabel = playing ? "Pause" : "Play";
  };
  const tick = () => {
    const atEnd = field.value >= field.span[1];
    if (!play.isConnected || (atEnd && !field.loops)) setPlaying(false);
    else if (!panel.sent) go(atEnd ? field.span[0] : field.value + 1);
  };
  const play = iconButton("play_arrow", "Play", () => {
    if (!timer) go(field.value >= field.span[1] ? field.span[0] : field.value + 1);
    setPlaying(!timer);
  });
  const box = numberBox(field.label, field, number => byHand(number ?? field.value));
  const input = slider(field.label, field, byHand), track = el("div", {className: "as-track"}, input);
  const total = el("span", {className: "as-total"});
  const buttons = [
    iconButton("chevron_left", "Back", () => byHand(field.value - 1)), play,
    iconButton("chevron_right", "Forward", () => byHand(field.value + 1))];
  return [el("div", {}, heading(field, ...buttons, box, total), track), now => {
    field = {...now, value: clamp(now.value, ...now.span)};
    showBoxes([box], [field.value]);
    showSliders(track, [input], field, [field.value]);
    total.textContent = `/ ${now.span[1]}`;
  }];
}

function flagField(field, edit) {
  const input = el("input", {type: "checkbox", role: "switch", "aria-label": field.label, onchange: () => edit(input.checked)});
  return [el("label", {}, heading(field, input)), now => { input.checked = now.value; }];
}

function choiceField(field, edit) {
  const options = field.unset ? [[null, field.unset], ...field.options] : field.options;
  if (options.map(([, caption]) => caption).join("").length > 30) {
    const select = el("select", {"aria-label": field.label, onchange: () => edit(options[select.selectedIndex][0])},
      ...options.map(([, caption]) => el("option", {}, caption)));
    return [el("div", {}, heading(field, select)), now => { select.selectedIndex = options.findIndex(([value]) => value === now.value); }];
  }
  const buttons = options.map(([value, caption]) => el("button", {type: "button", role: "radio", onclick: () => edit(value)}, caption));
  const group = el("div", {className: "as-segments", role: "radiogroup", "aria-label": field.label}, ...buttons);
  return [el("div", {}, heading(field, group)), now =>
    buttons.forEach((button, index) => button.setAttribute("aria-checked", options[index][0] === now.value))];
}

const BUILDERS = {number: numberField, size: sizeField, position: positionField, flag: flagField, choice: choiceField};
