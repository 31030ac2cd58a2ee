// A perspective camera that orbits a point, and the mouse and touch gestures that move it.

import { cross, dot, eachTimes, plus, scaled, unit, weighted } from "./vectors.js";

const SLOPE = Math.tan(Math.PI / 12); // of the view's top edge, for a field of 30 degrees
const POLE = 1e-6; // how near the camera may come to looking along `up`, in radians
const ZOOM = 0.95; // what 100 pixels of scrolling multiply the distance by
const WHEEL_PIXELS = [1, 16, 100]; // in a wheel event's unit: a pixel, a line or a page
const PINCH_GAIN = 10; // a touchpad's pinch comes as small wheel events with Ctrl held

export class Camera {
  constructor(canvas, up) {
    this.canvas = canvas;
    this.up = up;
  }

  // What takes a direction, as seen from the camera, to the screen's -1 to 1 each way.
  get lens() {
    return [this.canvas.clientHeight / this.canvas.clientWidth / SLOPE, 1 / SLOPE];
  }

  // Unit vectors to the screen's right, to its top, and towards the viewer.
  get axes() {
    const right = unit(cross(this.up, this.back));
    return [right, cross(this.back, right), this.back];
  }

  get eye() {
    return plus(this.target, scaled(this.back, this.distance));
  }

  // Looks at a box from one side, from `margin` times the distance that shows every corner.
  frame(centre, halfSizes, side, margin) {
    this.target = centre;
    this.back = unit(side);
    const { axes, lens } = this;
    const distances = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => {
      const corner = eachTimes(halfSizes, [1, 2, 4].map((bit) => (bits & bit ? 1 : -1)));
      const [x, y, z] = axes.map((axis) => dot(axis, corner));
      return z + Math.max(Math.abs(x) * lens[0], Math.abs(y) * lens[1]);
    });
    this.distance = margin * Math.max(...distances);
  }

  // The direction from the eye through a pixel of the canvas.
  ray(x, y) {
    const { canvas: { clientWidth, clientHeight }, lens } = this;
    const onScreen = [(2 * x) / clientWidth - 1, 1 - (2 * y) / clientHeight];
    return unit(weighted(this.axes, [onScreen[0] / lens[0], onScreen[1] / lens[1], -1]));
  }

  // Turns about the target. A drag as long as the canvas is high makes a whole turn.
  orbit(across, down) {
    const radians = (2 * Math.PI) / this.canvas.clientHeight;
    const [right] = this.axes;
    const wanted = Math.acos(dot(this.back, this.up)) - radians * down;
    const polar = Math.min(Math.max(wanted, POLE), Math.PI - POLE);
    const [turn, level] = [-radians * across, Math.sin(polar)];
    this.back = weighted(
      [cross(right, this.up), right, this.up],
      [level * Math.cos(turn), level * Math.sin(turn), Math.cos(polar)],
    );
  }

  // Moves sideways, so that what lies at the target follows the pointer.
  pan(across, down) {
    const pixel = (2 * SLOPE * this.distance) / this.canvas.clientHeight;
    this.target = plus(this.target, weighted(this.axes, [-across * pixel, down * pixel, 0]));
  }

  zoom(pixels) {
    this.distance /= ZOOM ** (pixels / 100);
  }

  // Follows drags, the wheel and two fingers, and calls `onChange` after each.
  listen(onChange) {
    const { canvas } = this;
    const pressed = new Map(); // the last event of each pointer that is down
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      pressed.set(event.pointerId, event);
    });
    for (const type of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(type, (event) => pressed.delete(event.pointerId));
    }
    canvas.addEventListener("pointermove", (event) => {
      const last = pressed.get(event.pointerId);
      if (!last) return;
      pressed.set(event.pointerId, event);
      this.drag(last, event, [...pressed.values()].find((other) => other !== event));
      onChange();
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(event.deltaY * WHEEL_PIXELS[event.deltaMode] * (event.ctrlKey ? PINCH_GAIN : 1));
      onChange();
    }, { passive: false });
  }

  // One pointer moved between two events. `other` is a second finger, if there is one.
  drag(from, to, other) {
    const [across, down] = [to.clientX - from.clientX, to.clientY - from.clientY];
    const [right, middle] = [to.buttons === 2, to.buttons === 4];
    const modified = to.ctrlKey || to.metaKey || to.shiftKey;
    if (other) {
      const gap = ({ clientX, clientY }) =>
        Math.max(Math.hypot(clientX - other.clientX, clientY - other.clientY), 1);
      this.distance *= gap(from) / gap(to);
      this.pan(across / 2, down / 2);
    } else if (middle) this.zoom(down);
    else if (right !== modified) this.pan(across, down);
    else this.orbit(across, down);
  }
}
