// Ray casting: what a line from the eye meets. Each hit has its distance and its place.

import { cross, dot, eachTimes, length, minus, scaled, weighted } from "./vectors.js";

const EDGE = 1e-9; // rounding must not let a ray slip between two triangles

const row = (array, index) => [array[3 * index], array[3 * index + 1], array[3 * index + 2]];

// The triangles that the ray crosses, by the Möller-Trumbore algorithm. A hit's place is
// interpolated in `places`, which has three numbers for each vertex.
export function triangleHits({ eye, direction }, { positions, triangles }, stretch, places) {
  const hits = [];
  const vertex = (corner) => eachTimes(row(positions, triangles[corner]), stretch);
  for (let first = 0; first < triangles.length; first += 3) {
    const a = vertex(first);
    const ab = minus(vertex(first + 1), a);
    const ac = minus(vertex(first + 2), a);
    const p = cross(direction, ac);
    const determinant = dot(ab, p);
    const toEye = minus(eye, a);
    const u = dot(toEye, p) / determinant;
    if (!(u >= -EDGE && u <= 1 + EDGE)) continue;
    const q = cross(toEye, ab);
    const v = dot(direction, q) / determinant;
    if (!(v >= -EDGE && u + v <= 1 + EDGE)) continue;
    const corners = [0, 1, 2].map((corner) => row(places, triangles[first + corner]));
    hits.push({ distance: dot(ac, q) / determinant, place: weighted(corners, [1 - u - v, u, v]) });
  }
  return hits;
}

// The points that lie within `reach` of the ray.
export function pointHits({ eye, direction }, { positions }, reach) {
  const hits = [];
  for (let index = 0; 3 * index < positions.length; index++) {
    const place = row(positions, index);
    const offset = minus(place, eye);
    const distance = dot(offset, direction);
    if (length(minus(offset, scaled(direction, distance))) < reach) hits.push({ distance, place });
  }
  return hits;
}
