// Where each pane lies on the stage, and which part of its image it shows. Rectangles are [x1, y1, x2, y2].

const GAP = 10, TITLE = 22, MINOR_SHARE = 0.3, STRIP = 72;

// The grid of equal cells in which pictures of this aspect come out largest.
function bestGrid(count, aspect, width, height) {
  let best = null;
  for (let columns = count; columns >= 1; columns--) {
    const rows = Math.ceil(count / columns);
    const w = (width - GAP * (columns - 1)) / columns, h = (height - GAP * (rows - 1)) / rows - TITLE;
    const shown = Math.min(h, w / aspect);
    const isFuller = best?.rows === rows && shown >= best.shown * 0.99;
    if (!best || shown > best.shown * 1.1 || isFuller) best = {columns, rows, w, h, shown};
  }
  return best;
}

// The first pane of each kind sets the cells' shape, so the page does not jump when a result changes its own.
function arrange(panes, width, most) {
  const aspectOf = pane => clamp(pane.size[0] / pane.size[1] / pane.stretch, 0.25, 4);
  const major = panes.filter(pane => !pane.minor), minor = panes.filter(pane => pane.minor && !pane.strip);
  const strip = panes.filter(pane => pane.strip), under = strip.length ? GAP + TITLE + STRIP : 0;
  const side = minor.length ? Math.round(width * MINOR_SHARE * (minor.length > 2 ? 1.35 : 1)) : 0;
  const grid = bestGrid(major.length, aspectOf(major[0]), width - side, most - under);
  const tall = Math.max(grid.shown, Math.min(grid.h, (width - side) / grid.columns * 0.8));
  const height = Math.round(grid.rows * (tall + TITLE + GAP) - GAP);
  const cells = new Map();
  const place = (group, {columns, w, h}, left, top = 0) => group.forEach((pane, index) => {
    const x = left + (index % columns) * (w + GAP), y = top + Math.floor(index / columns) * (h + TITLE + GAP) + TITLE;
    cells.set(pane, [x, y, x + w, y + Math.max(h, 4)].map(Math.round));
  });
  place(major, {...grid, h: tall}, side);
  if (minor.length) place(minor, bestGrid(minor.length, aspectOf(minor[0]), side - GAP, height), 0);
  place(strip, {columns: strip.length, w: (width + GAP) / strip.length - GAP, h: STRIP}, 0, height + GAP);
  return {height: height + under, cells: panes.map(pane => cells.get(pane))};
}

// Carries a rectangle from the coordinates in which `from` is given to those of `to`.
function mapped(rectangle, from, to) {
  return rectangle.map((value, at) => {
    const axis = at % 2;
    return to[axis] + (value - from[axis]) / (from[axis + 2] - from[axis]) * (to[axis + 2] - to[axis]);
  });
}

const boundsOf = pane => [0, 0, ...pane.size];

// Widens a rectangle about its centre until it has the cell's shape, so that a pixel is `stretch` times as tall as wide.
function fitted([x1, y1, x2, y2], cell, stretch) {
  const width = cell[2] - cell[0], height = (cell[3] - cell[1]) / stretch;
  const reach = Math.max((x2 - x1) / width, (y2 - y1) / height) / 2, x = (x1 + x2) / 2, y = (y1 + y2) / 2;
  return [x - reach * width, y - reach * height, x + reach * width, y + reach * height];
}

// What a pane shows, in its own pixels. `zoom` is in the coordinates that it shares with the panes linked to it.
const viewOf = (pane, cell, zoom) =>
  fitted(zoom ? mapped(zoom, pane.frame, boundsOf(pane)) : boundsOf(pane), cell, pane.stretch);
