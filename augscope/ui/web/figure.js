// The Plotly figure of some panes. Boxes of one look share one path, which is far quicker than a shape each.

const LOOKS = {
  faint: {width: 1, opacity: 0.45},
  plain: {width: 1.5, halo: true},
  dashed: {width: 1.5, dash: "5px,3px", halo: true},
  bold: {width: 3, halo: true},
  filled: {width: 1, fill: "66"},
  window: {width: 2.5, halo: true, dims: true},
};

const boxPath = ([x1, y1, x2, y2]) => `M${x1},${y1}H${x2}V${y2}H${x1}Z`;
const pathOf = shape => shape.boxes
  ? shape.boxes.map(boxPath).join("")
  : shape.lines.map(line => `M${line.join("L")}`).join("");

function shapesOf(pane, axes) {
  const dims = [], halos = new Map(), strokes = [];
  const add = (list, path, options) => list.push({type: "path", path, ...axes, ...options});
  for (const shape of pane.shapes.filter(shape => !shape.points)) {
    const look = LOOKS[shape.style], path = pathOf(shape);
    if (!path) continue;
    if (look.dims) {
      const inside = shape.boxes.map(box => boxPath(box.map((value, at) => clamp(value, 0, pane.size[at % 2]))));
      add(dims, boxPath(boundsOf(pane)) + inside.join(""), {fillcolor: "rgba(0,0,0,0.5)", line: {width: 0}});
    }
    if (look.halo) halos.set(look.width, (halos.get(look.width) ?? "") + path);
    const line = {color: shape.colour, width: look.width, dash: look.dash};
    add(strokes, path, {line, opacity: look.opacity, fillcolor: look.fill && shape.colour + look.fill});
  }
  // A dark edge keeps a line in sight on a picture of its own colour.
  for (const [width, path] of halos) add(dims, path, {line: {color: "rgba(0,0,0,0.55)", width: width + 2}});
  return [...dims, ...strokes];
}

// Points are paths too: discs and rings of a fixed size on the screen.
function pointsOf(pane, axes, reach) {
  return pane.shapes.filter(shape => shape.points?.length).flatMap(({points, colour, ringed}) => {
    const r = (ringed ? 9 : 2.4) * reach, k = r * 0.5523, s = r / pane.stretch, l = k / pane.stretch;
    const path = points.map(([x, y]) => `M${x + r},${y}C${x + r},${y + l} ${x + k},${y + s} ${x},${y + s}`
      + `C${x - k},${y + s} ${x - r},${y + l} ${x - r},${y}C${x - r},${y - l} ${x - k},${y - s} ${x},${y - s}`
      + `C${x + k},${y - s} ${x + r},${y - l} ${x + r},${y}Z`).join("");
    const base = {type: "path", ...axes, path};
    if (!ringed) return [{...base, fillcolor: colour, fillrule: "nonzero", line: {color: "#000", width: 0.8}}];
    const marked = path + points.map(([x, y]) => boxPath([x - 0.5, y - 0.5, x + 0.5, y + 0.5])).join("");
    return [{color: "#000", width: 4.5}, {color: colour, width: 2}].map(line => ({...base, path: marked, line}));
  });
}

function figureOf(panes, cells, views, width, height) {
  const layout = {
    width, height, margin: {l: 0, r: 0, t: 0, b: 0}, showlegend: false, images: [], shapes: [],
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(128,128,128,0.1)",
  };
  panes.forEach((pane, index) => {
    const suffix = index ? index + 1 : "", axes = {xref: `x${suffix}`, yref: `y${suffix}`};
    const cell = cells[index], view = views[index], share = value => clamp(value, 0, 1);
    layout[`xaxis${suffix}`] = {
      visible: false, anchor: axes.yref, range: [view[0], view[2]],
      domain: [cell[0] / width, cell[2] / width].map(share),
    };
    layout[`yaxis${suffix}`] = {
      visible: false, anchor: axes.xref, range: [view[3], view[1]],
      domain: [1 - cell[3] / height, 1 - cell[1] / height].map(share),
    };
    for (const {source, window: [x1, y1, x2, y2]} of pane.images) {
      layout.images.push({source, ...axes, x: x1, y: y1, sizex: x2 - x1, sizey: y2 - y1, sizing: "stretch", layer: "below"});
    }
    layout.shapes.push(...shapesOf(pane, axes), ...pointsOf(pane, axes, (view[2] - view[0]) / (cell[2] - cell[0])));
  });
  // Plotly lays out axes that no trace uses, and even an empty trace would slow each redraw.
  return {data: [], layout};
}

// Magnified pixels are drawn as squares; a reduced picture is smoothed.
function sharpen(plot, panes) {
  const widths = new Map(panes.flatMap(pane => pane.images.map(image => [image.source, image.width])));
  for (const image of plot.querySelectorAll("image")) {
    const magnified = image.getAttribute("width") / widths.get(image.href.baseVal);
    image.style.imageRendering = magnified >= 2 ? "pixelated" : "auto";
  }
}
