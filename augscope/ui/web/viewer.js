// The viewer. It is never remounted, and it keeps the zoom itself, so a new picture changes nothing else.

const NARROWEST = 6; // pixels across the view at the deepest zoom
const CLOSE_UP = 12; // screen pixels for one of the image's, where single pixels are asked for

class Viewer {
  constructor(root) {
    Object.assign(this, {root, zooms: {}, cells: [], bitmaps: new Map(), draws: 0, painted: 0, tool: "draw", scrolledAt: -1e9, zoomedAt: -1e9});
    this.gone = new AbortController();
    for (const part of ["headlines", "panes", "titles", "band", "reading", "legend", "footnote", "remark", "notices"]) {
      this[part] = el("div", {className: `as-${part}`});
    }
    this.notices.setAttribute("role", "status");
    this.stage = el("div", {className: "as-stage", role: "img"}, this.panes, this.titles, this.band);
    this.tools = {
      pan: iconButton("pan_tool", "Drag to pan", () => this.choose("pan")),
      draw: iconButton("highlight_alt", "Drag to draw a rectangle (or hold Shift)", () => this.choose("draw")),
    };
    this.wipe = new Wipe(this);
    const mainPane = () => this.data.panes.findIndex(pane => !pane.minor);
    const zoomMain = factor => () => this.zoomBy(mainPane(), factor);
    const tools = el("div", {className: "as-tools"}, this.tools.draw, this.tools.pan,
      iconButton("zoom_in", "Zoom in", zoomMain(0.5)), iconButton("zoom_out", "Zoom out", zoomMain(2)),
      iconButton("grid_on", "Zoom to single pixels", () => zoomMain(1 / CLOSE_UP / this.reachAt(mainPane()))()),
      iconButton("fit_screen", "Show the whole image", () => this.reset()));
    root.append(
      el("div", {className: "as-top"}, this.headlines, tools), el("div", {className: "as-frame"}, this.stage, this.wipe.handle),
      el("div", {className: "as-status"}, this.legend, this.reading, this.footnote), this.remark, this.notices);
    listen(this);
    window.addEventListener("resize", () => this.redraw(), {signal: this.gone.signal});
    new ResizeObserver(([{contentRect: {width}}]) => {
      if (!root.isConnected) return this.gone.abort();
      const changed = width !== this.width;
      this.width = width;
      if (changed) this.redraw();
    }).observe(root);
  }

  // Data comes from runs of the page and from the channel, in any order.
  update(data) {
    if (data.version <= this.data?.version) return;
    if (data.subject !== this.data?.subject) {
      Object.assign(this, {zooms: {...data.zooms}, tool: Object.keys(data.zooms).length ? "pan" : "draw"});
    }
    this.data = data;
    if (this.pointer) this.point(this.pointer.pane, [this.pointer.x, this.pointer.y]);
    if (!this.isSharp()) this.askForPixels();
    fill(this.headlines, data.headlines, ({label, value, help}) =>
      el("div", {className: "as-headline", title: help}, el("span", {}, label), el("strong", {}, value)));
    fill(this.notices, data.notices, text => el("div", {className: "as-notice"}, icon("warning"), el("span", {}, text)));
    fill(this.legend, data.legend, ([colour, text]) => el("span", {}, el("i", {style: `background:${colour}`}), text));
    fill(this.remark, [data.remark], text => text);
    fill(this.footnote, [data.footnote], text => el("span", {title: text}, text));
    this.choose(this.tool);
    return this.draw();
  }

  async draw() {
    const {panes, version, margin, wipe} = this.data, turn = ++this.draws, before = this.bitmaps;
    this.bitmaps = new Map([...this.images()].map(([id, source]) => [id, before.get(id) ?? decoded(source)]));
    const bitmaps = await Promise.all(panes.map(pane => Promise.all(pane.images.map(({id}) => this.bitmaps.get(id)))));
    const width = Math.floor(this.width ?? this.root.clientWidth);
    if (turn < this.painted || width < 50 || !panes.length) return;
    this.painted = turn;
    const {height, cells} = arrange(wipe ? panes.slice(0, 1) : panes, width, clamp(window.innerHeight - margin, 280, 900));
    if (wipe) cells.push(cells[0]);
    this.stage.classList.toggle("as-wiped", wipe);
    this.cells = cells;
    this.stage.style.height = `${height}px`;
    this.stage.setAttribute("aria-label", panes.map(pane => pane.title).join("; "));
    fill(this.titles, panes.map((pane, index) => [pane.title, pane.strip, cells[index]]), ([title, small, [x1, y1, x2]]) =>
      el("span", {title, className: small ? "as-small" : "", style: `left:${x1}px;top:${y1 - TITLE}px;width:${x2 - x1}px`}, title));
    this.font ??= getComputedStyle(this.root).fontFamily;
    while (this.panes.children.length > panes.length) this.panes.lastChild.remove();
    panes.forEach((pane, index) => {
      const canvas = this.panes.children[index] ?? this.panes.appendChild(el("canvas"));
      const view = viewOf(pane, cells[index], this.zooms[pane.link]);
      const signature = JSON.stringify([pane.images.map(({id}) => id), pane.shapes, pane.tags, cells[index], view, devicePixelRatio]);
      if (canvas.signature !== signature) paintPane(canvas, pane, cells[index], view, bitmaps[index], this.font);
      canvas.signature = signature;
    });
    this.wipe.place();
    this.root.dataset.version = version;
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  images() { return new Map(this.data.panes.flatMap(pane => pane.images.map(image => [image.id, image.source]))); }

  // The longer side at which each whole picture is shown, in the screen's own pixels.
  sides() {
    return this.cells.slice(0, this.data.panes.length).map((cell, index) => {
      const {size: [width, rows], stretch} = this.data.panes[index], height = rows * stretch;
      return devicePixelRatio * Math.max(width, height) * Math.min((cell[2] - cell[0]) / width, (cell[3] - cell[1]) / height);
    });
  }

  isZoomed(index) { return this.data.panes[index].link in this.zooms; }

  viewAt(index) {
    const pane = this.data.panes[index];
    return viewOf(pane, this.cells[index], this.zooms[pane.link]);
  }

  reachAt(index) {
    const view = this.viewAt(index), cell = this.cells[index];
    return (view[2] - view[0]) / (cell[2] - cell[0]);
  }

  zoomBy(index, factor, about) {
    if (!this.cells[index]) return;
    const pane = this.data.panes[index], view = this.viewAt(index), home = viewOf(pane, this.cells[index]);
    const span = view[2] - view[0];
    if (span * factor >= (home[2] - home[0]) * 0.999) return this.reset(pane.link);
    const centre = about ?? [0, 1].map(axis => (view[axis] + view[axis + 2]) / 2);
    const held = Math.max(factor, Math.min(1, NARROWEST / span));
    if (!this.isZoomed(index)) this.choose("pan");
    this.setView(index, view.map((value, at) => centre[at % 2] + (value - centre[at % 2]) * held));
  }

  setView(index, view) {
    const pane = this.data.panes[index];
    const off = [0, 1].map(axis => {
      const centre = (view[axis] + view[axis + 2]) / 2;
      return clamp(centre, 0, pane.size[axis]) - centre;
    });
    this.zooms[pane.link] = mapped(view.map((value, at) => value + off[at % 2]), boundsOf(pane), pane.frame)
      .map(edge => +edge.toFixed(3));
    this.moved();
  }

  reset(link) {
    if (link === undefined) this.zooms = {};
    else delete this.zooms[link];
    this.choose("draw");
    this.moved();
  }

  // Shows the new view at once from the pixels at hand, and asks for true ones when the view comes to rest.
  moved() {
    this.redraw();
    this.askForPixels();
  }

  isSharp() { return JSON.stringify(this.zooms) === JSON.stringify(this.data.zooms); }

  askForPixels() {
    clearTimeout(this.resting);
    this.resting = setTimeout(async () => {
      const answer = await post(this.data.address, {zooms: this.zooms, subject: this.data.subject});
      if (answer?.version !== this.data.version) return;
      Object.assign(this.data, answer);
      writeLink(answer.link);
      this.draw();
      if (!this.isSharp()) this.askForPixels();
    }, 80);
  }

  report(gesture) { outbox.sendAll({to: this.data.name, subject: this.data.subject, ...gesture}); }

  choose(tool) {
    this.tool = tool;
    const draws = this.data.drag !== null;
    for (const [name, button] of Object.entries(this.tools)) {
      button.hidden = !draws;
      button.setAttribute("aria-pressed", name === tool);
    }
    this.stage.dataset.tool = draws && tool === "draw" ? "draw" : Object.keys(this.zooms).length || draws ? "pan" : "";
    this.read();
  }

  point(pane, pixel) {
    const inside = pixel?.every((value, axis) => 0 <= value && value < this.data.panes[pane]?.size[axis]);
    const pointer = this.pointer = inside ? {pane, x: pixel[0], y: pixel[1]} : null;
    this.read();
    clearTimeout(this.pointing);
    if (inside) this.pointing = setTimeout(async () => {
      Object.assign(pointer, await post(this.data.address, {...pointer, reach: this.reachAt(pane)}));
      this.read();
    }, 30);
  }

  read() {
    const {pointer, data: {click, drag}} = this;
    const dragging = drag !== null && `${this.tool === "draw" ? "Drag" : "Shift-drag"} ${drag}`;
    const hints = ["Scroll to zoom", dragging, click !== null && `Click ${click}`];
    const [across, down] = this.data.panes[pointer?.pane]?.axes ?? [];
    const parts = across ? [`${across} ${pointer.x}, ${down} ${pointer.y}`, pointer.text] : hints;
    fill(this.reading, [parts.filter(Boolean).join(" · ")], text => text);
  }
}

export default function ({parentElement, data}) {
  const root = parentElement.querySelector(".as-viewer");
  (root.viewer ??= new Viewer(root)).update(data);
}
