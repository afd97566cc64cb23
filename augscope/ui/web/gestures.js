// Turns the wheel and the pointer into calls of the viewer: zoom, pan, click, drag and point.

// Screen pixels that a press may slip and still be a click, and the thinnest rectangle that can be drawn.
const PAN_SLOP = 4, DRAW_SLOP = 14, THINNEST = 4;
const DOUBLE_CLICK = 400; // milliseconds

function listen(viewer) {
  const stage = viewer.stage;
  let press = null, last = null;

  const positionOf = event => {
    const {x, y} = stage.getBoundingClientRect();
    return [event.clientX - x, event.clientY - y];
  };
  const paneAt = ([x, y]) => viewer.cells.findIndex(cell => cell[0] <= x && x < cell[2] && cell[1] <= y && y < cell[3]);
  const inPixels = (pane, at) => mapped(at, viewer.cells[pane], viewer.viewAt(pane));

  stage.addEventListener("wheel", event => {
    const at = positionOf(event), pane = paneAt(at);
    // With nothing left to zoom out of, the wheel scrolls the page as usual; so it does while the page is scrolling.
    const scrolling = event.timeStamp - viewer.scrolledAt < 400;
    if (pane < 0 || scrolling || (event.deltaY > 0 && !viewer.isZoomed(pane) && event.timeStamp - viewer.zoomedAt > 400)) return;
    event.preventDefault();
    viewer.zoomedAt = event.timeStamp;
    const amount = clamp(event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1), -600, 600);
    viewer.zoomBy(pane, Math.exp(amount / 400), inPixels(pane, at));
  }, {passive: false});
  document.addEventListener("scroll", event => { viewer.scrolledAt = event.timeStamp; }, {capture: true, signal: viewer.gone.signal});

  stage.onpointerdown = event => {
    const at = positionOf(event), pane = paneAt(at);
    if (pane < 0 || event.button > 1) return;
    const draws = viewer.data.drag !== null && event.button === 0 && (event.shiftKey || viewer.tool === "draw");
    const again = last && event.timeStamp - last.time < DOUBLE_CLICK && Math.hypot(at[0] - last.at[0], at[1] - last.at[1]) < DRAW_SLOP;
    if (again) clearTimeout(last.timer);
    press = {pane, at, draws, again, view: viewer.viewAt(pane), moved: false};
    stage.setPointerCapture(event.pointerId);
  };

  stage.onpointermove = event => {
    const at = positionOf(event);
    if (!press) {
      const pane = paneAt(at);
      return viewer.point(pane, pane < 0 ? null : inPixels(pane, at).map(Math.floor));
    }
    const [dx, dy] = at.map((value, axis) => value - press.at[axis]);
    if (!(press.moved ||= Math.hypot(dx, dy) > (press.draws || !viewer.isZoomed(press.pane) ? DRAW_SLOP : PAN_SLOP))) return;
    if (press.draws) {
      const [left, top] = at.map((value, axis) => Math.min(value, press.at[axis]));
      viewer.band.style.cssText = `display:block;left:${left}px;top:${top}px;width:${Math.abs(dx)}px;height:${Math.abs(dy)}px`;
    } else if (viewer.isZoomed(press.pane)) {
      const reach = viewer.reachAt(press.pane), down = dy / viewer.data.panes[press.pane].stretch;
      viewer.setView(press.pane, press.view.map((value, at) => value - (at % 2 ? down : dx) * reach));
    }
  };

  stage.onpointerup = event => {
    const done = press;
    stage.onpointercancel();
    if (!done || done.pane >= viewer.cells.length) return;
    const {pane} = done, size = viewer.data.panes[pane].size;
    const end = positionOf(event), [from, to] = [done.at, end].map(at => inPixels(pane, at));
    last = done.moved ? null : {time: event.timeStamp, at: done.at};
    if (!done.moved && !done.again && viewer.data.click !== null && event.button === 0) {
      const click = {pane, x: from[0], y: from[1], reach: viewer.reachAt(pane)};
      // A double click leaves a zoom, so while there is one, a click waits to see whether it is half of that.
      last.timer = setTimeout(() => viewer.report(click), Object.keys(viewer.zooms).length ? DOUBLE_CLICK : 0);
    } else if (done.moved && done.draws && end.every((value, axis) => Math.abs(value - done.at[axis]) >= THINNEST)) {
      const edge = (pick, axis) => clamp(Math.round(pick(from[axis], to[axis])), 0, size[axis]);
      const xyxy = [edge(Math.min, 0), edge(Math.min, 1), edge(Math.max, 0), edge(Math.max, 1)];
      if (xyxy[0] < xyxy[2] && xyxy[1] < xyxy[3]) viewer.report({pane, xyxy});
    }
  };

  stage.onpointercancel = () => {
    press = null;
    viewer.band.style.display = "none";
  };
  stage.onpointerleave = () => viewer.point(-1, null);
  stage.ondblclick = () => viewer.reset();
}
