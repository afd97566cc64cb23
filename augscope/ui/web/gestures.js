// Turns the wheel and the pointer into calls of the viewer: zoom, pan, click, drag and point.

const CLICK_SLOP = 4;

function listen(viewer) {
  const stage = viewer.stage;
  let press = null;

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
    press = {pane, at, draws, view: viewer.viewAt(pane), moved: false};
    stage.setPointerCapture(event.pointerId);
  };

  stage.onpointermove = event => {
    const at = positionOf(event);
    if (!press) {
      const pane = paneAt(at);
      return viewer.point(pane, pane < 0 ? null : inPixels(pane, at).map(Math.floor));
    }
    const [dx, dy] = at.map((value, axis) => value - press.at[axis]);
    if (!(press.moved ||= Math.hypot(dx, dy) > CLICK_SLOP)) return;
    if (press.draws) {
      const [left, top] = at.map((value, axis) => Math.min(value, press.at[axis]));
      viewer.band.style.cssText = `display:block;left:${left}px;top:${top}px;width:${Math.abs(dx)}px;height:${Math.abs(dy)}px`;
    } else if (viewer.isZoomed(press.pane)) {
      const reach = viewer.reachAt(press.pane);
      viewer.setView(press.pane, press.view.map((value, at) => value - (at % 2 ? dy : dx) * reach));
    }
  };

  stage.onpointerup = event => {
    const done = press;
    stage.onpointercancel();
    if (!done || done.pane >= viewer.cells.length) return;
    const {pane} = done, size = viewer.data.panes[pane].size;
    const [from, to] = [done.at, positionOf(event)].map(at => inPixels(pane, at));
    if (!done.moved && viewer.data.click !== null && event.button === 0) {
      viewer.trigger("click", {pane, x: to[0], y: to[1], reach: viewer.reachAt(pane)});
    } else if (done.moved && done.draws) {
      const edge = (pick, axis) => clamp(Math.round(pick(from[axis], to[axis])), 0, size[axis]);
      const xyxy = [edge(Math.min, 0), edge(Math.min, 1), edge(Math.max, 0), edge(Math.max, 1)];
      if (xyxy[0] < xyxy[2] && xyxy[1] < xyxy[3]) viewer.trigger("drag", {pane, xyxy});
    }
  };

  stage.onpointercancel = () => {
    press = null;
    viewer.band.style.display = "none";
  };
  stage.onpointerleave = () => viewer.point(-1, null);
  stage.ondblclick = () => viewer.reset();
}
