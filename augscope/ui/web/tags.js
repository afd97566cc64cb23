// The words beside boxes. A tag that would cover a more important one is left out until there is room.

function shortened(context, text, room) {
  if (context.measureText(text).width <= room) return text;
  let kept = text.slice(0, 80);
  while (kept && context.measureText(`${kept}…`).width > room) kept = kept.slice(0, -1);
  return `${kept}…`;
}

function paintTags(context, {tags, tagLook: {height, font_size, padding, widest, share}}, cell, view, fontFamily) {
  context.textBaseline = "middle";
  context.font = `600 ${font_size}px ${fontFamily}`;
  const taken = [];
  let budget = share * (cell[2] - cell[0]) * (cell[3] - cell[1]);
  for (const tag of tags) {
    const box = mapped(tag.box, view, cell);
    if (box[2] < cell[0] || box[0] > cell[2] || box[3] < cell[1] || box[1] > cell[3]) continue;
    const text = shortened(context, tag.text, widest), wide = Math.ceil(context.measureText(text).width) + 2 * padding;
    const x = Math.round(clamp(box[0] + tag.offset, cell[0], cell[2] - wide));
    const y = [box[1] - height, box[1], box[3] - height]
      .map(top => Math.round(clamp(top, cell[1], cell[3] - height)))
      .find(top => !taken.some(([left, other, right]) => x < right && left < x + wide && Math.abs(top - other) < height));
    if (y === undefined) continue;
    if ((budget -= wide * height) < 0) break;
    taken.push([x, y, x + wide]);
    context.fillStyle = tag.colour;
    context.fillRect(x, y, wide, height);
    context.fillStyle = tag.ink;
    context.fillText(text, x + padding, y + height / 2 + 1);
  }
}
