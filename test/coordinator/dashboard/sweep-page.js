// What the tests do with a sweep's charts and axes.

async function drag(page, [x, y], [toX, toY]) {
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(toX, toY, { steps: 6 });
  await page.mouse.up();
}

/** From and to parts of the chart's width. */
export async function dragAcross(chart, from, to) {
  const plot = chart.locator('.u-over');
  await plot.hover();
  const { x, y, width, height } = await plot.boundingBox();
  await drag(chart.page(), [x + from * width, y + height / 2], [x + to * width, y + height / 2]);
}

export const axisLine = (page, name) => page.locator('.axis', { hasText: name }).locator('.grip div');

/** From and to parts of the axis's height, with 0 at the bottom. */
export async function dragAxis(page, name, from, to) {
  await axisLine(page, name).evaluate((line) => line.scrollIntoView({ block: 'center', inline: 'center' }));
  const { x, y, height } = await axisLine(page, name).boundingBox();
  await drag(page, [x, y + (1 - from) * height], [x, y + (1 - to) * height]);
}

/** In the browser, before the page loads: gives each canvas the `labels` that were written since it was cleared. */
export function recordLabels() {
  const { prototype } = CanvasRenderingContext2D;
  const { fillText, clearRect } = prototype;
  prototype.clearRect = function (...box) {
    this.canvas.labels = [];
    clearRect.apply(this, box);
  };
  prototype.fillText = function (text, x, y) {
    const ink = this.measureText(text);
    const [left, right] = [x - ink.actualBoundingBoxLeft, x + ink.actualBoundingBoxRight];
    const [top, bottom] = [y - ink.actualBoundingBoxAscent, y + ink.actualBoundingBoxDescent];
    this.canvas.labels?.push({ text, baseline: this.textBaseline, left, right, top, bottom });
    fillText.call(this, text, x, y);
  };
}

/** In the browser: the charts' and the axes' labels that repeat on an axis, lie on each other, or are cut off. */
export function overprinted() {
  const faults = [];
  function check(labels, frame) {
    labels.forEach((a, index) => {
      if (a.isCut || a.left < frame.left || a.right > frame.right) faults.push(`${a.text} is cut off`);
      for (const b of labels.slice(0, index)) {
        if (a.text === b.text && a.baseline === b.baseline) faults.push(`${a.text} repeats`);
        if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) {
          faults.push(`${a.text} is on ${b.text}`);
        }
      }
    });
  }
  for (const { labels, width } of document.querySelectorAll('.chart canvas')) check(labels, { left: 0, right: width });
  const ticks = [...document.querySelectorAll('.grip small')].map((label) => ({
    ...label.getBoundingClientRect().toJSON(),
    text: label.textContent,
    baseline: label.parentElement,
    isCut: label.scrollWidth > label.clientWidth,
  }));
  check(ticks, document.querySelector('.parallel').getBoundingClientRect());
  return faults;
}
