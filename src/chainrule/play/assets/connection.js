// Talking to the server. It holds all the state: the page sends commands, and draws what comes back.

const state = { setup: null, view: null, complaint: null, gone: false };
const queue = [];
let sending = false;

/**
 * Commands go one at a time. `command` may be a function, which is called when its turn comes.
 * Of those with the same `key` only the latest waits, so a slider or a pen never falls behind.
 */
function send(command, key) {
  return new Promise((resolve) => {
    if (key && queue.at(-1)?.key === key) queue.pop().resolve(null);
    queue.push({ command, key, resolve });
    if (!sending) drain();
  });
}

async function drain() {
  sending = true;
  const slow = setTimeout(() => document.body.classList.add("busy"), 300);
  while (queue.length) {
    const { command, resolve } = queue.shift();
    resolve(await post(typeof command === "function" ? command() : command));
  }
  clearTimeout(slow);
  document.body.classList.remove("busy");
  sending = false;
  refresh(true);
}

/** The answer's bytes, or null if the command was refused. */
async function post(command) {
  try {
    const response = await fetch("command", { method: "POST", body: JSON.stringify(command) });
    state.complaint = response.ok ? null : response.status < 500 ? await response.text() : "That failed; the terminal says why.";
    return response.ok ? await response.blob() : null;
  } catch {
    state.complaint = "The server did not answer.";
    return null;
  }
}

function complain(text) {
  state.complaint = text;
  refresh();
}

function connect() {
  const socket = new WebSocket(new URL("live", location.href.replace(/^http/, "ws")));
  socket.onmessage = ({ data }) => {
    const parts = JSON.parse(data);
    Object.assign(state, parts);
    refresh("setup" in parts);
  };
  socket.onclose = () => ((state.gone = true), refresh());
}

let [drawing, setupIsStale] = [false, false];

/** Draws before the next paint, however many messages come until then. */
function refresh(withSetup = false) {
  setupIsStale ||= withSetup;
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    // The controls are left alone while commands are on their way, or they would jump back.
    if (state.setup && setupIsStale && !sending) (setupIsStale = false), drawSetup(state.setup);
    drawView(state);
  });
}

/** Sets a control, but not while the user is in the middle of typing in it. */
function setValue(node, value) {
  if (!(node === document.activeElement && node.dataset.typing)) node.value = value;
}

document.addEventListener("input", ({ target }) => target.matches("input, textarea") && (target.dataset.typing = "yes"));
document.addEventListener("change", ({ target }) => delete target.dataset.typing);
