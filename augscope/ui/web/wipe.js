// The divider between two panes that lie over one another: the first shows to its left, and the second to its right.

const WIPE_STEP = 0.02; // of the width, for an arrow key

class Wipe {
  constructor(viewer) {
    Object.assign(this, {viewer, share: 0.5});
    const handle = this.handle = el("div", {
      className: "as-wipe", role: "slider", tabIndex: 0, hidden: true,
      "aria-label": "Wipe between before and after", "aria-valuemin": 0, "aria-valuemax": 100,
    }, icon("swap_horiz"));
    handle.onpointerdown = event => handle.setPointerCapture(event.pointerId);
    handle.onpointermove = event => {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const [left, , right] = viewer.cells[0];
      this.place((event.clientX - viewer.stage.getBoundingClientRect().x - left) / (right - left));
    };
    handle.onkeydown = event => {
      const by = {ArrowLeft: -WIPE_STEP, ArrowRight: WIPE_STEP, Home: -1, End: 1}[event.key];
      if (by === undefined) return;
      event.preventDefault();
      this.place(this.share + by);
    };
  }

  // Where the divider is on the stage.
  get x() {
    const [left, , right] = this.viewer.cells[0];
    return left + this.share * (right - left);
  }

  place(share = this.share) {
    const {data, cells, panes} = this.viewer, over = panes.children[1];
    this.share = clamp(share, 0, 1);
    this.handle.hidden = !data.wipe;
    if (over) over.style.clipPath = data.wipe ? `inset(0 0 0 ${this.share * 100}%)` : "";
    if (!data.wipe) return;
    Object.assign(this.handle.style, {left: `${this.x}px`, top: `${cells[0][1]}px`, height: `${cells[0][3] - cells[0][1]}px`});
    this.handle.setAttribute("aria-valuenow", Math.round(this.share * 100));
  }
}
