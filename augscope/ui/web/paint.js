// Paints one pane on its canvas: its images, then its shapes. Their looks come with them, from drawing/looks.py.

const PARTS = 16; // a line is x, y, x, y and so on, in these parts of a pixel
const FAR = 2e4; // screen pixels beyond which a box's edge is drawn as if it lay there, or its dashes would never end

// Decodes a data URI, off the main thread.
function decoded(source) {
  const text = atob(source.slice(source.indexOf(",") + 1)), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return createImageBitmap(new Blob([bytes]));
}

// `place` takes a point of the image to the canvas.
function pathOf({boxes = [], lines = [], closed}, place) {
  const path = new Path2D();
  for (const box of boxes) {
    const [x1, y1, x2, y2] = [...place(box[0], box[1]), ...place(box[2], box[3])].map(edge => clamp(edge, -FAR, FAR));
    path.rect(x1, y1, x2 - x1, y2 - y1);
  }
  for (const line of lines) {
    for (let at = 0; at < line.length; at += 2) path[at ? "lineTo" : "moveTo"](...place(line[at] / PARTS, line[at + 1] / PARTS));
    if (closed) path.closePath();
  }
  return path;
}

function stroke(context, path, strokeStyle, lineWidth, {dash = [], opacity = 1} = {}) {
  Object.assign(context, {strokeStyle, lineWidth, globalAlpha: opacity}).setLineDash(dash);
  context.stroke(path);
  context.globalAlpha = 1;
}

function fillPath(context, path, fillStyle, opacity, rule) {
  Object.assign(context, {fillStyle, globalAlpha: opacity}).fill(path, rule);
  context.globalAlpha = 1;
}

function paintLines(context, pane, place) {
  const shapes = pane.shapes.filter(shape => !shape.points).map(shape => ({...shape, path: pathOf(shape, place)}));
  for (const {look, path} of shapes.filter(({look, boxes, lines}) => look.dims && boxes.length + lines.length)) {
    const whole = pathOf({boxes: [boundsOf(pane)]}, place), around = new Path2D(whole);
    around.addPath(path);
    context.save();
    context.clip(whole);
    fillPath(context, around, "#000", look.dims, "evenodd");
    context.restore();
  }
  for (const {look, path} of shapes) if (look.halo) stroke(context, path, "#000", look.width + 2, {opacity: look.halo});
  for (const {look, path, colour} of shapes) if (look.fill) fillPath(context, path, colour, look.fill);
  for (const {look, path, colour} of shapes) stroke(context, path, colour, look.width, look);
}

// Points have a fixed size on the screen.
function paintPoints(context, pane, place) {
  for (const {points, colour, radius, rim, line} of pane.shapes.filter(shape => shape.points)) {
    const path = new Path2D();
    for (const [x, y] of points.map(point => place(...point))) {
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
    stroke(context, path, "#000", rim);
    if (line) stroke(context, path, colour, line);
    else fillPath(context, path, colour, 1);
  }
}

// `view` is the rectangle of the image that fills the canvas, and `bitmaps` has the pane's decoded images.
function paintPane(canvas, pane, [left, top, right, bottom], view, bitmaps, fontFamily) {
  const width = right - left, height = bottom - top, density = window.devicePixelRatio || 1;
  const wanted = [width, height].map(extent => Math.round(extent * density)), context = canvas.getContext("2d");
  if (canvas.width !== wanted[0] || canvas.height !== wanted[1]) [canvas.width, canvas.height] = wanted;
  Object.assign(canvas.style, {left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px`});
  context.setTransform(density, 0, 0, density, 0, 0);
  context.clearRect(0, 0, width, height);
  context.lineJoin = "bevel";
  const across = width / (view[2] - view[0]), down = height / (view[3] - view[1]);
  const place = (x, y) => [(x - view[0]) * across, (y - view[1]) * down];
  pane.images.forEach(({window: [x1, y1, x2, y2]}, at) => {
    // Magnified pixels are drawn as squares; a reduced image is smoothed.
    const magnified = (x2 - x1) * across / bitmaps[at].width;
    context.imageSmoothingEnabled = magnified < 2;
    context.imageSmoothingQuality = magnified * density < 0.6 ? "medium" : "low";
    context.drawImage(bitmaps[at], ...place(x1, y1), (x2 - x1) * across, (y2 - y1) * down);
  });
  paintLines(context, pane, place);
  paintPoints(context, pane, place);
  paintTags(context, pane, [0, 0, width, height], view, fontFamily);
}
