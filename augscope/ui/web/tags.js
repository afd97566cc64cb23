// The words beside boxes. A tag that would cover a more important one is left out until there is room.

const TAG_HEIGHT = 15;

function isLight(colour) {
  const [red, green, blue] = [1, 3, 5].map(at => parseInt(colour.slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 125;
}

function shortened(context, text, room) {
  if (context.measureText(text).width <= room) return text;
  let kept = text.slice(0, 80);
  while (kept && context.measureText(`${kept}…`).width > room) kept = kept.slice(0, -1);
  return `${kept}…`;
}

function paintTags(context, tags, cell, view, fontFamily) {
  context.textBaseline = "middle";
  context.font = `600 11px ${fontFamily}`;
  const taken = [];
  // Tags may hide only a small part of the picture that they describe.
  let budget = 0.13 * (cell[2] - cell[0]) * (cell[3] - cell[1]);
  for (const tag of tags) {
    const box = mapped(tag.box, view, cell);
    if (box[2] < cell[0] || box[0] > cell[2] || box[3] < cell[1] || box[1] > cell[3]) continue;
    const text = shortened(context, tag.text, 170), wide = Math.ceil(context.measureText(text).width) + 8;
    const x = Math.round(clamp(box[0] + (tag.beside ? 6 : -1), cell[0], cell[2] - wide));
    const y = [box[1] - TAG_HEIGHT, box[1], box[3] - TAG_HEIGHT]
      .map(top => Math.round(clamp(top, cell[1], cell[3] - TAG_HEIGHT)))
      .find(top => !taken.some(([left, other, right]) => x < right && left < x + wide && Math.abs(top - other) < TAG_HEIGHT));
    if (y === undefined) continue;
    if ((budget -= wide * TAG_HEIGHT) < 0) break;
    taken.push([x, y, x + wide]);
    context.fillStyle = tag.colour;
    context.fillRect(x, y, wide, TAG_HEIGHT);
    context.fillStyle = isLight(tag.colour) ? "#000" : "#fff";
    context.fillText(text, x + 4, y + TAG_HEIGHT / 2 + 1);
  }
}
