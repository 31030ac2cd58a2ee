// Builds the page from the scene's description, and asks for time to pass while it plays.

import { choice, cut, legend, options, slider } from "./controls.js";
import { call, inTurn, isWaiting } from "./link.js";
import { plot } from "./plot.js";
import { Stage } from "./stage.js";

const SPEED = { label: "Speed (ms per second)", low: 1, high: 10000, value: 100, logarithmic: true };
const FRAME_SECONDS = 0.25; // how long the engine may take before the next frame asks for less
const NO_VALUE = 255;

const $ = (selector) => document.querySelector(selector);
const state = { playing: false, speed: SPEED.value, tool: null, cloud: false };
const showValue = new Map();
let scene, stage, colouring;

function say(text) {
  $("#message").textContent = text;
  $("#message").hidden = !text;
}

function fail(error) {
  setPlaying(false);
  say(error.message);
}

// Gives the seconds that the server spent on the action.
function act(request, key) {
  return inTurn(async () => {
    const frame = await call("/act", request);
    show(frame);
    if (frame.error && request.do === "advance") setPlaying(false);
    // A message stays while time passes, so that it can be read.
    if (frame.error || frame.warning || request.do !== "advance") say(frame.error || frame.warning);
    return frame.seconds;
  }, key).catch(fail);
}

function show(frame) {
  stage.setFrame(frame);
  const digits = Number.isInteger(scene.step_ms) ? 0 : 2;
  $("#time").textContent = `${frame.time.toFixed(digits)} ms`;
  for (const [name, value] of Object.entries(frame.values)) {
    if (!isWaiting(`set ${name}`)) showValue.get(name)(value);
  }
  if (colouring && !isWaiting("colour")) colouring.value = frame.colouring;
  legend($("#legend"), frame.legend, frame.palette);
  if (scene.solid.axes.length === 1 && scene.solid.points > 1) showProfile(frame);

  plot($("#trace"), {
    title: frame.trace_title,
    xs: frame.trace_t,
    ys: frame.trace_values,
    xRange: frame.trace_window,
    yRange: scene.solid.kind === "grid" ? frame.legend.range : [0, scene.solid.points],
    unit: " ms",
    cursor: frame.time,
  });
}

function showProfile({ levels, legend: { range: [low, high] }, colouring: name, marker }) {
  const valueOf = (level) => (level === NO_VALUE ? NaN : low + (level / 254) * (high - low));
  plot($("#profile"), {
    title: `${name} in each cell`,
    xs: Array.from(levels.keys()),
    ys: Array.from(levels, valueOf),
    xRange: [0, levels.length - 1],
    yRange: [low, high],
    unit: "",
    cursor: Math.floor(marker[0]),
  });
}

function reshape(box) {
  return inTurn(async () => {
    const [asked, cloud] = [structuredClone(box), state.cloud];
    stage.setGeometry(await call("/geometry", { box: asked.flat(), cloud }), asked, cloud);
  }, "geometry").catch(fail);
}

function setPlaying(playing) {
  state.playing = playing;
  $("#play").textContent = playing ? "Pause" : "Play";
}

// Keeps to the chosen speed where the engine can. Where it cannot, frames stay short.
async function play() {
  let [owed, most, quickest, before] = [0, 1, Infinity, performance.now()];
  for (;;) {
    await new Promise(requestAnimationFrame);
    const now = performance.now();
    const seconds = Math.min((now - before) / 1000, FRAME_SECONDS);
    before = now;
    owed = state.playing ? Math.min(owed + (state.speed * seconds) / scene.step_ms, most) : 0;
    const steps = Math.floor(owed);
    if (!steps) continue;
    owed -= steps;
    const took = await act({ do: "advance", steps });
    // Some of the time does not depend on the steps, and fewer of them would not save it.
    if (took < quickest) quickest = took;
    if (took > FRAME_SECONDS + 2 * quickest) most = Math.ceil(steps / 2);
    else if (steps === most) most = Math.min(2 * most, scene.most_steps);
  }
}

function buildButtons() {
  $("#play").onclick = () => setPlaying(!state.playing);
  $("#step").onclick = () => {
    setPlaying(false);
    act({ do: "advance", steps: scene.stride });
  };
  $("#restart").onclick = () => act({ do: "restart" });
  $("#home").onclick = () => stage.home();
  addEventListener("keydown", (event) => {
    const button = { " ": "#play", s: "#step", r: "#restart" }[event.key.toLowerCase()];
    const taken = event.key === " " ? "button, select" : "select";
    if (!button || event.ctrlKey || event.metaKey || event.target.matches(taken)) return;
    event.preventDefault();
    $(button).click();
  });
}

function buildPanel(box) {
  const { solid } = scene;
  document.title = `${scene.title} · dfc view`;
  $("h1").textContent = scene.title;
  $("#subtitle").textContent = scene.subtitle;
  slider($("#run"), SPEED, (speed) => { state.speed = speed; });
  [[state.tool]] = scene.tools;
  options($("#click"), "tool", scene.tools, (tool) => { state.tool = tool; });
  for (const described of scene.sliders) {
    const { name, group } = described;
    const send = (value) => act({ do: "set", name, value }, `set ${name}`);
    showValue.set(name, slider($(`#${group.toLowerCase()}`), described, send));
  }
  if (scene.colourings.length > 1) {
    const send = (name) => act({ do: "colour", name }, "colour");
    colouring = choice($("#look"), "Colour by", scene.colourings, send);
  }
  if (solid.kind === "mesh") {
    options($("#look"), "style", [[false, "Surface"], [true, "Point cloud"]], (cloud) => {
      state.cloud = cloud;
      reshape(box);
    });
  }
  if (solid.axes.length === 3) {
    solid.axes.forEach((axis, index) => {
      cut($("#cuts"), axis, box[index], solid.kind === "grid", () => reshape(box));
    });
  }
}

async function start() {
  scene = await call("/describe");
  const box = structuredClone(scene.solid.bounds);
  const click = (place) => act({ do: "click", tool: state.tool, place });
  try {
    stage = new Stage($("#view"), scene.solid, click);
  } catch (error) {
    throw new Error(`The viewer needs WebGL 2. Try another browser. ${error.message}`);
  }
  buildButtons();
  buildPanel(box);
  setPlaying(!new URLSearchParams(location.search).has("paused"));
  addEventListener("resize", () => act({ do: "look" }, "look"));
  await Promise.all([reshape(box), act({ do: "look" })]);
  play();
}

start().catch(fail);
