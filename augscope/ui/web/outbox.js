// What the visitor has done, in order, until the server has answered it. All components of a page share the one outbox.
// Every message holds all of it, so the channel and a rerun may overtake each other: the server acts on a number once.

const outbox = window.augscopeOutbox ??= {
  events: [],
  last: 0,

  connect({address, received}, rerun) {
    const isNewVisit = this.address && this.address.token !== address.token;
    Object.assign(this, {address, rerun});
    this.answered(received);
    if (isNewVisit && this.events.length) this.carry(rerun);
  },

  add(event) {
    this.events.push({...event, number: ++this.last});
    return this.events.at(-1);
  },

  answered(received) {
    this.last = Math.max(this.last, received);
    this.events = this.events.filter(({number}) => number > received);
  },

  // `rerun` is a component's trigger, which runs the fragment that the component is in.
  carry(rerun) { rerun("posted", {address: this.address, message: {events: this.events}}); },

  // Runs the whole page on the edits that are still unanswered, and then on `event`, if there is one.
  sendAll(event) {
    for (const {panel} of document.querySelectorAll(".as-controls")) panel?.seal();
    if (event) this.add(event);
    if (this.events.length) this.carry(this.rerun);
  },
};
