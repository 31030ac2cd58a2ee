// The 3D view. A frame's levels go to the graphics card as a texture, and the geometry says
// where in it each vertex looks, so a frame costs one byte a point however the solid is cut.

import { OrbitControls, THREE } from "./three.js";

const ROW = 4096; // levels in a row of the texture
const FIELD = 30; // degrees
const CLICK_PIXELS = 4; // a pointer that moves further is dragged

const SHARED = `
  uniform sampler2D levels, palette;
  varying vec3 place, seen, carried;
  vec3 colourOf(int point) {
    float level = texelFetch(levels, ivec2(point % ${ROW}, point / ${ROW}), 0).r;
    return texelFetch(palette, ivec2(round(255.0 * level), 0), 0).rgb;
  }`;

const VERTEX = `${SHARED}
  attribute vec3 source;
  uniform float dotSize;
  void main() {
    #ifdef GRID
      carried = source;
    #else
      carried = mix(colourOf(int(source.x)), colourOf(int(source.y)), source.z);
    #endif
    place = position;
    seen = (modelViewMatrix * vec4(position, 1.0)).xyz;
    gl_Position = projectionMatrix * vec4(seen, 1.0);
    gl_PointSize = dotSize;
  }`;

const FRAGMENT = `${SHARED}
  uniform vec3 low, high, sizes;
  void main() {
    #ifdef CLOUD
      float light = 1.0;
    #else
      float light = 0.4 + 0.6 * abs(normalize(cross(dFdx(seen), dFdy(seen))).z);
    #endif
    #ifdef GRID
      ivec3 n = ivec3(sizes), cell = clamp(ivec3(carried), ivec3(0), n - 1);
      vec3 colour = colourOf((cell.x * n.y + cell.y) * n.z + cell.z);
    #else
      if (any(lessThan(place, low)) || any(greaterThan(place, high))) discard;
      vec3 colour = carried;
    #endif
    gl_FragColor = vec4(light * colour, 1.0);
  }`;

const vector = (numbers) => new THREE.Vector3(...numbers);
const corners = (box) => [0, 1].map((side) => vector(box.map((ends) => ends[side])));

export class Stage {
  constructor(canvas, solid, onClick) {
    this.solid = solid;
    this.renderer = new THREE.WebGLRenderer({ canvas, alpha: true });
    this.scene = new THREE.Scene();
    this.stretch = vector(solid.stretch);
    const [low, high] = corners(solid.bounds);
    this.whole = new THREE.Box3(low.multiply(this.stretch), high.multiply(this.stretch));
    this.size = this.whole.getSize(new THREE.Vector3()).length();
    this.shown = new THREE.Box3();

    const rows = Math.ceil(solid.points / ROW);
    this.levels = new THREE.DataTexture(new Uint8Array(ROW * rows), ROW, rows, THREE.RedFormat);
    this.palette = new THREE.DataTexture(new Uint8Array(4 * 256), 256, 1);
    const material = (defines) => new THREE.ShaderMaterial({
      defines,
      vertexShader: VERTEX,
      fragmentShader: FRAGMENT,
      side: THREE.DoubleSide,
      uniforms: {
        levels: { value: this.levels },
        palette: { value: this.palette },
        low: { value: this.shown.min },
        high: { value: this.shown.max },
        sizes: { value: corners(solid.bounds)[1] },
        dotSize: { value: (solid.points > 20000 ? 2 : 4) * devicePixelRatio },
      },
    });
    this.surface = new THREE.Mesh(undefined, material({ GRID: solid.kind === "grid" }));
    this.surface.scale.copy(this.stretch);
    this.cloud = new THREE.Points(undefined, material({ CLOUD: true }));
    this.marker = new THREE.Mesh(
      new THREE.SphereGeometry(this.size / 150),
      // A probe lies within its cell, so it is drawn over all else.
      new THREE.MeshBasicMaterial({ color: 0xff4fd8, depthTest: solid.kind === "mesh" }),
    );
    this.marker.renderOrder = 1;
    this.scene.add(this.surface, this.cloud, this.marker);

    this.camera = new THREE.PerspectiveCamera(FIELD, 1, this.size / 100, this.size * 100);
    this.camera.up.copy(vector(solid.up));
    this.orbit = new OrbitControls(this.camera, canvas);
    this.orbit.addEventListener("change", () => this.redraw());
    this.resize();
    this.home();
    new ResizeObserver(() => this.resize()).observe(canvas);
    this.listen(canvas, onClick);
  }

  // Looks from the solid's own side, from just far enough to see every corner.
  home() {
    const { camera, whole } = this;
    const centre = whole.getCenter(this.orbit.target);
    camera.position.copy(centre).add(vector(this.solid.eye));
    camera.lookAt(centre);
    const slope = Math.tan(THREE.MathUtils.degToRad(FIELD / 2));
    const inverse = camera.quaternion.clone().invert();
    const half = whole.getSize(new THREE.Vector3()).divideScalar(2);
    const distances = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => {
      const signs = vector([1, 2, 4].map((bit) => (bits & bit ? 1 : -1)));
      const { x, y, z } = signs.multiply(half).applyQuaternion(inverse);
      return z + Math.max(Math.abs(x) / camera.aspect, Math.abs(y)) / slope;
    });
    // A mesh seldom reaches the corners of its box, and a grid needs room for the labels.
    const distance = Math.max(...distances) * (this.solid.kind === "mesh" ? 0.9 : 1.2);
    camera.position.copy(centre).add(vector(this.solid.eye).setLength(distance));
    this.orbit.update();
    this.redraw();
  }

  resize() {
    const { clientWidth: width, clientHeight: height } = this.renderer.domElement;
    this.renderer.setDrawingBufferSize(width, height, devicePixelRatio);
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
    this.redraw();
  }

  setGeometry({ positions, sources, triangles }, box, cloud) {
    const geometry = new THREE.BufferGeometry();
    geometry.setAttribute("position", new THREE.BufferAttribute(positions, 3));
    geometry.setAttribute("source", new THREE.BufferAttribute(sources, 3));
    if (!cloud) geometry.setIndex(new THREE.BufferAttribute(triangles, 1));
    this.surface.geometry.dispose();
    this.surface.geometry = this.cloud.geometry = geometry;
    this.surface.visible = !cloud;
    this.cloud.visible = cloud;
    // The sections lie on the box's sides, and rounding must not clip them.
    this.shown.set(...corners(box)).expandByScalar(this.size / 1e4);
    this.redraw();
  }

  setFrame({ levels, palette, marker }) {
    this.levels.image.data.set(levels);
    for (let level = 0; level < 256; level++) {
      this.palette.image.data.set(palette.subarray(3 * level, 3 * level + 3), 4 * level);
    }
    this.levels.needsUpdate = this.palette.needsUpdate = true;
    this.markerPlace = marker && vector(marker);
    this.redraw();
  }

  redraw() {
    this.due ||= requestAnimationFrame(() => {
      this.due = null;
      this.marker.visible = Boolean(this.markerPlace) && this.shown.containsPoint(this.markerPlace);
      if (this.marker.visible) this.marker.position.copy(this.markerPlace).multiply(this.stretch);
      this.renderer.render(this.scene, this.camera);
    });
  }

  listen(canvas, onClick) {
    let pressed;
    canvas.addEventListener("pointerdown", (event) => { pressed = event; });
    canvas.addEventListener("click", (event) => {
      const moved = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY);
      const place = moved <= CLICK_PIXELS && this.pick(
        (2 * event.offsetX) / canvas.clientWidth - 1,
        1 - (2 * event.offsetY) / canvas.clientHeight,
      );
      if (place) onClick(place.toArray());
    });
  }

  // The nearest place that is shown under a point of the screen, if there is one.
  pick(x, y) {
    const caster = new THREE.Raycaster();
    caster.setFromCamera(new THREE.Vector2(x, y), this.camera);
    caster.params.Points.threshold = this.size / 80;
    const { position, source } = this.surface.geometry.attributes;
    const placeOf = (hit) => {
      if (this.cloud.visible) return new THREE.Vector3().fromBufferAttribute(position, hit.index);
      if (this.solid.kind === "mesh") return hit.point;
      const { a, b, c } = hit.face;
      const inCell = new THREE.Vector3();
      return THREE.Triangle.getInterpolatedAttribute(source, a, b, c, hit.barycoord, inCell);
    };
    const hits = caster.intersectObject(this.cloud.visible ? this.cloud : this.surface);
    return hits.map(placeOf).find((place) => this.shown.containsPoint(place));
  }
}
