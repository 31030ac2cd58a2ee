// The WebGL 2 programs. A frame's levels reach them as a texture, and the geometry says where in
// it each vertex looks, so a frame costs one byte a point however the solid is cut.

export const ROW = 4096; // levels in a row of the texture

const COMMON = `#version 300 es
  precision highp float;
  precision highp int;
  uniform vec3 eye, stretch;
  uniform mat3 axes;
  uniform vec2 lens, depths;

  vec3 fromCamera(vec3 place) { return (place * stretch - eye) * axes; }

  vec4 projected(vec3 seen) {
    float near = depths.x, far = depths.y;
    float depth = ((far + near) * seen.z + 2.0 * far * near) / (near - far);
    return vec4(lens * seen.xy, depth, -seen.z);
  }`;

const COLOURS = `${COMMON}
  uniform highp sampler2D levels, palette;
  uniform bool grid, cloud;

  vec3 colourOf(int point) {
    float level = texelFetch(levels, ivec2(point % ${ROW}, point / ${ROW}), 0).r;
    return texelFetch(palette, ivec2(round(255.0 * level), 0), 0).rgb;
  }`;

// A mesh or a grid, lit from the eye, or a mesh's cloud of points.
export const SOLID = [
  `${COLOURS}
  layout(location = 0) in vec3 position;
  layout(location = 1) in vec3 source;
  uniform float dotSize;
  out vec3 place, seen, carried;

  void main() {
    carried = grid ? source : mix(colourOf(int(source.x)), colourOf(int(source.y)), source.z);
    place = position;
    seen = fromCamera(position);
    gl_Position = projected(seen);
    gl_PointSize = dotSize;
  }`,
  `${COLOURS}
  uniform vec3 low, high, sizes;
  in vec3 place, seen, carried;
  out vec4 pixel;

  void main() {
    float light = cloud ? 1.0 : 0.4 + 0.6 * abs(normalize(cross(dFdx(seen), dFdy(seen))).z);
    vec3 colour = carried;
    if (grid) {
      ivec3 n = ivec3(sizes), cell = clamp(ivec3(carried), ivec3(0), n - 1);
      colour = colourOf((cell.x * n.y + cell.y) * n.z + cell.z);
    } else if (any(lessThan(place, low)) || any(greaterThan(place, high))) {
      discard;
    }
    pixel = vec4(light * colour, 1.0);
  }`,
];

// A ball, drawn as an impostor: a square that faces the eye, with a sphere's outline and depth.
export const MARKER = [
  `${COMMON}
  uniform vec3 centre;
  uniform float radius;
  out vec2 corner;
  out vec3 seen;

  void main() {
    corner = 2.0 * vec2(gl_VertexID % 2, gl_VertexID / 2) - 1.0;
    seen = fromCamera(centre) + vec3(radius * corner, 0.0);
    gl_Position = projected(seen);
  }`,
  `${COMMON}
  uniform float radius;
  in vec2 corner;
  in vec3 seen;
  out vec4 pixel;

  void main() {
    if (length(corner) > 1.0) discard;
    vec4 front = projected(seen + vec3(0.0, 0.0, radius * sqrt(1.0 - dot(corner, corner))));
    gl_FragDepth = 0.5 + 0.5 * front.z / front.w;
    pixel = vec4(1.0, 0.31, 0.85, 1.0);
  }`,
];

// Compiles a vertex and a fragment shader. Gives a function that selects them with some uniforms.
export function program(gl, [vertex, fragment]) {
  const linked = gl.createProgram();
  for (const [type, text] of [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, text);
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw Error(gl.getShaderInfoLog(shader));
    gl.attachShader(linked, shader);
  }
  gl.linkProgram(linked);
  if (!gl.getProgramParameter(linked, gl.LINK_STATUS)) throw Error(gl.getProgramInfoLog(linked));

  const setters = {
    [gl.FLOAT]: (at, value) => gl.uniform1f(at, value),
    [gl.FLOAT_VEC2]: (at, value) => gl.uniform2fv(at, value),
    [gl.FLOAT_VEC3]: (at, value) => gl.uniform3fv(at, value),
    [gl.FLOAT_MAT3]: (at, columns) => gl.uniformMatrix3fv(at, false, columns.flat()),
    [gl.BOOL]: (at, value) => gl.uniform1i(at, value),
    [gl.SAMPLER_2D]: (at, textureUnit) => gl.uniform1i(at, textureUnit),
  };
  const length = gl.getProgramParameter(linked, gl.ACTIVE_UNIFORMS);
  const uniforms = Array.from({ length }, (_, index) => {
    const { name, type } = gl.getActiveUniform(linked, index);
    return [name, setters[type], gl.getUniformLocation(linked, name)];
  });
  return (values) => {
    gl.useProgram(linked);
    for (const [name, set, at] of uniforms) set(at, values[name]);
  };
}
