// A line plot in a <figure>.

const MARGIN = { left: 52, right: 28, top: 8, bottom: 20 };

// Round numbers between two ends.
function ticks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first, 2 * wanted) + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

export function plot(figure, { title, xs, ys, xRange, yRange, unit, cursor }) {
  figure.hidden = false;
  figure.querySelector("figcaption").textContent = title;
  const canvas = figure.querySelector("canvas");
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);

  const scale = ([low, high], from, to) => (value) =>
    from + ((to - from) * (value - low)) / (high - low);
  const x = scale(xRange, MARGIN.left, width - MARGIN.right);
  const y = scale(yRange, height - MARGIN.bottom, MARGIN.top);
  const stroke = (colour, points) => {
    pen.strokeStyle = colour;
    pen.beginPath();
    let joined = false;
    for (const [across, up] of points) {
      const sound = Number.isFinite(up) && across >= xRange[0];
      if (sound) pen[joined ? "lineTo" : "moveTo"](x(across), y(up));
      joined = sound;
    }
    pen.stroke();
  };

  Object.assign(pen, { font: "11px system-ui", fillStyle: "#9aa3b2", textBaseline: "middle" });
  pen.textAlign = "right";
  for (const tick of ticks(...yRange, 4)) {
    stroke("#2c323c", xRange.map((end) => [end, tick]));
    pen.fillText(tick, MARGIN.left - 6, y(tick));
  }
  pen.textAlign = "center";
  for (const tick of ticks(...xRange, Math.max(width / 110, 2))) {
    pen.fillText(`${tick}${unit}`, x(tick), height - MARGIN.bottom / 2 + 2);
  }
  stroke("#6b7484", yRange.map((end) => [cursor, end]));
  pen.lineWidth = 1.5;
  stroke("#ffb02e", Array.from(ys, (value, index) => [xs[index], value]));
}
