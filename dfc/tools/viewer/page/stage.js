// The 3D view: draws a solid and its marker with WebGL 2, and finds the place that a click is on.

import { Camera } from "./camera.js";
import { pointHits, triangleHits } from "./picking.js";
import { MARKER, ROW, SOLID, program } from "./shaders.js";
import { eachTimes, length, minus, plus, scaled } from "./vectors.js";

const CLICK_PIXELS = 4; // a pointer that moves further is dragged
const [LEVELS, PALETTE] = [0, 1]; // texture units

const corners = (box) => [0, 1].map((side) => box.map((ends) => ends[side]));

export class Stage {
  constructor(canvas, solid, onClick) {
    this.gl = canvas.getContext("webgl2", { antialias: false });
    if (!this.gl) throw new Error("This browser gives no WebGL 2 context.");
    this.solid = solid;
    const [low, high] = corners(solid.bounds).map((corner) => eachTimes(corner, solid.stretch));
    this.centre = scaled(plus(low, high), 0.5);
    this.halfSizes = minus(high, this.centre);
    this.size = 2 * length(this.halfSizes);
    this.levels = new Uint8Array(ROW * Math.ceil(solid.points / ROW));
    this.palette = new Uint8Array(3 * 256);
    this.prepare();

    this.camera = new Camera(canvas, solid.up);
    this.camera.listen(() => this.redraw());
    this.home();
    new ResizeObserver(() => this.redraw()).observe(canvas);
    this.listen(canvas, onClick);
  }

  // Makes what lives on the graphics card, at the start and whenever the browser has lost it.
  prepare() {
    const { gl } = this;
    this.useSolid = program(gl, SOLID);
    this.useMarker = program(gl, MARKER);
    for (const [textureUnit, format, width, height] of [
      [LEVELS, gl.R8, ROW, this.levels.length / ROW],
      [PALETTE, gl.RGB8, 256, 1],
    ]) {
      gl.activeTexture(gl.TEXTURE0 + textureUnit);
      gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
      gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
    }
    this.attributes = ["positions", "sources"].map((name, location) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
      gl.enableVertexAttribArray(location);
      return [name, buffer];
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.depthFunc(gl.LEQUAL);
    this.noAttributes = gl.createVertexArray();
    this.stale = { geometry: true, frame: true };
  }

  // Looks from the solid's own side, from just far enough to see all of it.
  home() {
    // A mesh seldom reaches the corners of its box, and a grid needs room for the labels.
    const margin = this.solid.kind === "mesh" ? 0.9 : 1.2;
    this.camera.frame(this.centre, this.halfSizes, this.solid.eye, margin);
    this.redraw();
  }

  setGeometry(geometry, box, cloud) {
    // The sections lie on the box's sides, and rounding must not clip them.
    const slack = this.size / 1e4;
    [this.low, this.high] = corners(box.map(([low, high]) => [low - slack, high + slack]));
    this.geometry = geometry;
    this.cloud = cloud;
    this.stale.geometry = true;
    this.redraw();
  }

  setFrame({ levels, palette, marker }) {
    this.levels.set(levels);
    this.palette.set(palette);
    this.marker = marker;
    this.stale.frame = true;
    this.redraw();
  }

  // Whether a place lies between the planes that cut the solid.
  shows(place) {
    return place.every((x, axis) => this.low[axis] <= x && x <= this.high[axis]);
  }

  redraw() {
    this.due ||= requestAnimationFrame(() => {
      this.due = null;
      if (!this.geometry || this.gl.isContextLost()) return;
      this.upload();
      this.draw();
    });
  }

  upload() {
    const { gl, geometry, stale } = this;
    if (stale.geometry) {
      for (const [name, buffer] of this.attributes) {
        gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
        gl.bufferData(gl.ARRAY_BUFFER, geometry[name], gl.STATIC_DRAW);
      }
      gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, geometry.triangles, gl.STATIC_DRAW);
    }
    if (stale.frame) {
      for (const [textureUnit, format, width, height, bytes] of [
        [LEVELS, gl.RED, ROW, this.levels.length / ROW, this.levels],
        [PALETTE, gl.RGB, 256, 1, this.palette],
      ]) {
        gl.activeTexture(gl.TEXTURE0 + textureUnit);
        gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, width, height, format, gl.UNSIGNED_BYTE, bytes);
      }
    }
    this.stale = {};
  }

  draw() {
    const { gl, gl: { canvas }, camera: { eye, axes, lens }, solid, size, geometry } = this;
    const width = Math.floor(canvas.clientWidth * devicePixelRatio);
    const height = Math.floor(canvas.clientHeight * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.enable(gl.DEPTH_TEST);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);

    const view = { eye, axes, lens, stretch: solid.stretch, depths: [size / 100, size * 100] };
    this.useSolid({
      ...view,
      levels: LEVELS,
      palette: PALETTE,
      grid: solid.kind === "grid",
      cloud: this.cloud,
      low: this.low,
      high: this.high,
      sizes: corners(solid.bounds)[1],
      dotSize: (solid.points > 20000 ? 2 : 4) * devicePixelRatio,
    });
    if (this.cloud) gl.drawArrays(gl.POINTS, 0, geometry.positions.length / 3);
    else gl.drawElements(gl.TRIANGLES, geometry.triangles.length, gl.UNSIGNED_INT, 0);

    if (!this.marker || !this.shows(this.marker)) return;
    // A probe lies within its cell, so it is drawn over all else.
    if (solid.kind === "grid") gl.disable(gl.DEPTH_TEST);
    this.useMarker({ ...view, centre: this.marker, radius: size / 150 });
    gl.bindVertexArray(this.noAttributes);
    gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
    gl.bindVertexArray(null);
  }

  listen(canvas, onClick) {
    let pressed;
    canvas.addEventListener("pointerdown", (event) => { pressed = event; });
    canvas.addEventListener("click", (event) => {
      const moved = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY);
      const place = moved <= CLICK_PIXELS && this.pick(event.offsetX, event.offsetY);
      if (place) onClick(place);
    });
    // A browser restores a lost context only if the loss is not left to its default.
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => {
      this.prepare();
      this.redraw();
    });
  }

  // The nearest place that is shown under a pixel of the canvas, if there is one.
  pick(x, y) {
    const { camera, geometry, solid } = this;
    if (!geometry) return undefined;
    const ray = { eye: camera.eye, direction: camera.ray(x, y) };
    // A grid's face lies between two cells, and its source within the one that is shown.
    const places = solid.kind === "grid" ? geometry.sources : geometry.positions;
    const hits = this.cloud
      ? pointHits(ray, geometry, this.size / 80)
      : triangleHits(ray, geometry, solid.stretch, places);
    const visible = hits.filter(({ distance, place }) => distance > 0 && this.shows(place));
    return visible.sort((one, other) => one.distance - other.distance)[0]?.place;
  }
}
