// Calls to the server. They go one at a time, so that their answers come in order.

const ARRAYS = {
  uint8: Uint8Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array,
};

let last = Promise.resolve();
let unfinished = 0;
const waiting = new Map();

export async function call(path, request = {}) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
  }).catch(() => {
    throw new Error("dfc view does not answer. See the terminal that it was started in.");
  });
  if (!response.ok) throw new Error(await response.text());
  return unpack(await response.arrayBuffer());
}

// The reverse of `pack` in server.py.
function unpack(buffer) {
  let at = 4 + new DataView(buffer).getUint32(0, true);
  const [answer, arrays] = JSON.parse(new TextDecoder().decode(buffer.slice(4, at)));
  for (const [name, type, bytes] of arrays) {
    answer[name] = new ARRAYS[type](buffer.slice(at, at + bytes));
    at += bytes;
  }
  return answer;
}

// Runs a job after those before it. It replaces one of the same key that has not begun, so that
// a slider that is dragged builds up no backlog.
export function inTurn(job, key = Symbol()) {
  const replaces = waiting.has(key);
  waiting.set(key, job);
  if (replaces) return last;
  count(1);
  const turn = last.then(() => {
    const newest = waiting.get(key);
    waiting.delete(key);
    return newest();
  });
  last = turn.catch(() => {}).then(() => count(-1));
  return turn;
}

export const isWaiting = (key) => waiting.has(key);

function count(change) {
  unfinished += change;
  document.body.ariaBusy = unfinished > 0;
}
