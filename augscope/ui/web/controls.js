// A panel of controls. One edit is on its way at a time; later ones wait, merged, until the server has answered it.

const PATIENCE = 4000; // milliseconds after which an unanswered edit is sent again

class Panel {
  constructor(root) {
    Object.assign(this, {rows: new Map(), waiting: null, unanswered: [], sent: null, gesture: null});
    this.main = el("div", {className: "as-fields"});
    this.rest = el("div", {className: "as-fields"});
    this.more = el("details", {}, el("summary", {}, "More settings"), this.rest);
    this.error = el("div", {className: "as-error", role: "alert"});
    root.append(this.main, this.more, this.error);
    // All that a slider does while it is held, or has the keyboard, is one step to undo.
    const grip = () => { this.grip = Math.random().toString(36).slice(2); };
    for (const type of ["pointerdown", "focusin"]) root.addEventListener(type, grip, {capture: true});
    for (const type of ["input", "change", "click", "keydown"]) {
      root.addEventListener(type, ({target, key}) => {
        this.gesture = target.type === "range" || key?.startsWith("Arrow") ? this.grip : null;
      }, {capture: true});
    }
  }

  update(data, rerun) {
    this.rerun = rerun;
    if (!(data.version < this.data?.version)) this.data = data;
    const {received, name} = this.data;
    outbox.answered(received);
    this.unanswered = this.unanswered.filter(({number, to}) => number > received && to === name);
    if (!this.unanswered.includes(this.sent)) this.sent = null;
    this.error.textContent = this.data.error;
    this.show();
    this.flush();
  }

  show() {
    const rows = new Map();
    for (const field of this.data.fields) {
      // A control is rebuilt only if more than its value and span changed, so one that is being dragged lives on.
      const {value, span, ...shape} = field, id = JSON.stringify(shape);
      const row = this.rows.get(id) ?? BUILDERS[field.kind](field, value => this.edit(field, value), this);
      const ahead = [this.waiting, ...this.unanswered.toReversed()].map(edit => edit?.changes[field.section]?.[field.name]);
      const now = {...field, value: [...ahead, value].find(candidate => candidate !== undefined)};
      // In a drag the other controls are left alone, or each frame would lay them all out again.
      const state = JSON.stringify([now.value, span]);
      if (state !== row.state) {
        row.state = state;
        row[1](now);
      }
      if (!this.rows.has(id)) Object.assign(row[0].dataset, {field: field.name, main: field.main});
      row[0].inert = field.locked;
      rows.set(id, row);
    }
    for (const [id, [element]] of this.rows) if (!rows.has(id)) element.remove();
    this.rows = rows;
    for (const [parent, main] of [[this.main, "true"], [this.rest, "false"]]) {
      [...rows.values()].map(([element]) => element).filter(element => element.dataset.main === main)
        .forEach((element, at) => parent.children[at] === element || parent.insertBefore(element, parent.children[at]));
    }
    this.more.toggleAttribute("hidden", !this.rest.children.length);
  }

  edit({section, name}, value) {
    if (this.waiting?.gesture !== this.gesture) this.seal();
    this.waiting ??= {to: this.data.name, changes: {}, gesture: this.gesture};
    (this.waiting.changes[section] ??= {})[name] = value;
    for (const row of this.rows.values()) if (row[0].dataset.field === name) row.state = null;
    if (this.data.address) window.dispatchEvent(new CustomEvent("augscope:edited", {detail: outbox.last + 1}));
    this.flush();
    this.show();
  }

  // Gives the waiting edit its place among the page's events. Nothing is merged into it after that.
  seal() {
    if (this.waiting) this.unanswered.push(outbox.add(this.waiting));
    this.waiting = null;
  }

  async flush() {
    if (this.sent) return;
    this.seal();
    const sent = this.sent = this.unanswered.at(-1);
    if (!sent) return;
    const viewer = document.querySelector(".st-key-viewer .as-viewer")?.viewer, held = viewer?.images();
    const screen = viewer && {sides: viewer.sides(), has: [...held.keys()]};
    const answer = this.data.address && await post(this.data.address, {events: outbox.events, screen});
    if (!this.main.isConnected) return;
    if (answer?.viewer) {
      for (const image of answer.viewer.panes.flatMap(pane => pane.images)) image.source ??= held.get(image.id);
      // A new address costs the browser about as much as a picture, so in a drag only the last edit writes one.
      if (!this.waiting) writeLink(answer.link);
      viewer?.update(answer.viewer); // Not awaited, so the server works on the next edit while this one is drawn.
      return this.update({...this.data, ...answer.panel}, this.rerun);
    }
    outbox.carry(this.rerun);
    setTimeout(() => {
      if (this.sent !== sent || !this.main.isConnected) return;
      this.sent = null;
      this.flush();
    }, PATIENCE);
  }
}

export default function ({parentElement, data, setTriggerValue}) {
  const root = parentElement.querySelector(".as-controls");
  (root.panel ??= new Panel(root)).update(data, setTriggerValue);
}
