// Asks for the tabs again once the controls have come to rest and the tabs can be seen, or as the pointer reaches them.
// Until then they speak of an earlier setting, so they are faded and their buttons cannot be clicked.

const REST = 600; // milliseconds

class Watcher {
  constructor(root) {
    Object.assign(this, {root, area: root.closest("[class*=st-key-tabs-area]"), needs: 0, asked: 0, gone: new AbortController()});
    const {signal} = this.gone;
    window.addEventListener("augscope:edited", ({detail: number}) => {
      this.needs = number;
      this.mark();
    }, {signal});
    this.area.addEventListener("pointermove", event => event.buttons || this.approach(), {signal});
    // The margin leaves out the tabs' own labels, which peep over the window's lower edge.
    new IntersectionObserver(entries => {
      this.seen = entries.at(-1).isIntersecting;
      this.area.toggleAttribute("data-away", !this.seen);
      this.mark();
    }, {rootMargin: "0px 0px -170px 0px"}).observe(this.area);
  }

  update({received}, rerun) {
    Object.assign(this, {received, rerun});
    this.mark();
  }

  isBehind() { return this.needs > this.received; }

  mark() {
    clearTimeout(this.timer);
    if (!this.root.isConnected) return this.gone.abort();
    this.area.toggleAttribute("data-behind", this.isBehind());
    if (!this.isBehind() || !this.seen) return;
    this.timer = setTimeout(() => document.querySelector(".as-controls :active") ? this.mark() : this.refresh(), REST);
  }

  // A value that is typed but not entered would otherwise be sent as a button goes down, too late for that button.
  approach() {
    const box = document.activeElement;
    if (box?.typing && !this.area.contains(box)) box.blur();
    if (this.isBehind() && this.asked < this.needs) this.refresh();
  }

  refresh() {
    this.asked = this.needs;
    for (const {panel} of document.querySelectorAll(".as-controls")) panel?.seal();
    outbox.carry(this.rerun);
  }
}

export default function ({parentElement, data, setTriggerValue}) {
  const root = parentElement.querySelector(".as-watcher");
  (root.watcher ??= new Watcher(root)).update(data, setTriggerValue);
}
