// A panel of controls. One edit is on its way at a time; later ones wait, merged, until the server has answered it.

const PATIENCE = 4000; // milliseconds after which an unanswered edit no longer holds back the next

class Panel {
  constructor(root) {
    Object.assign(this, {rows: new Map(), waiting: {}, sent: null});
    this.main = el("div", {className: "as-fields"});
    this.rest = el("div", {className: "as-fields"});
    this.more = el("details", {}, el("summary", {}, "More settings"), this.rest);
    this.error = el("div", {className: "as-error", role: "alert"});
    root.append(this.main, this.more, this.error);
  }

  update(data, send) {
    this.send = send;
    if (!(data.version < this.data?.version)) this.data = data;
    if (this.sent?.id === data.done) this.sent = null;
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
      const ahead = [this.waiting, this.sent?.changes].map(changes => changes?.[field.section]?.[field.name]);
      const now = {...field, value: [...ahead, value].find(candidate => candidate !== undefined)};
      // In a drag the other controls are left alone, or each frame would lay them all out again.
      const state = JSON.stringify([now.value, span]);
      if (state !== row.state) {
        row.state = state;
        row[1](now);
      }
      if (!this.rows.has(id)) Object.assign(row[0].dataset, {field: field.name, main: field.main});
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
    (this.waiting[section] ??= {})[name] = value;
    for (const row of this.rows.values()) if (row[0].dataset.field === name) row.state = null;
    this.flush();
    this.show();
    if (this.data.address) window.dispatchEvent(new Event("augscope:edited"));
  }

  async flush() {
    if (this.sent || !Object.keys(this.waiting).length) return;
    const sent = this.sent = {id: Math.random().toString(36).slice(2), changes: this.waiting};
    this.waiting = {};
    const viewer = document.querySelector(".st-key-viewer .as-viewer")?.viewer, held = viewer?.images();
    const screen = viewer && {sides: viewer.sides(), has: [...held.keys()]};
    const answer = this.data.address && await post(this.data.address, {changes: sent.changes, screen});
    if (answer?.viewer) {
      for (const image of answer.viewer.panes.flatMap(pane => pane.images)) image.source ??= held.get(image.id);
      // A new address costs the browser about as much as a picture, so in a drag only the last edit writes one.
      if (!Object.keys(this.waiting).length) writeLink(answer.link);
      viewer?.update(answer.viewer); // Not awaited, so the server works on the next edit while this one is drawn.
      return this.update({...this.data, ...answer.panel, done: sent.id}, this.send);
    }
    this.send("edit", sent);
    setTimeout(() => {
      if (this.sent !== sent) return;
      this.sent = null;
      this.flush();
    }, PATIENCE);
  }
}

export default function ({parentElement, data, setStateValue}) {
  const root = parentElement.querySelector(".as-controls");
  (root.panel ??= new Panel(root)).update(data, setStateValue);
}
