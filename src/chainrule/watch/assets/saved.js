// A saved run: the slider and the Play button go through the frames that the file holds.

const { scene, curves, frames, text, why } = JSON.parse($("#run").textContent);
const slider = Object.assign($("#moment"), { max: frames.length - 1, value: frames.length - 1 });
const atEnd = () => slider.value === slider.max;
let timer = null;

const draw = () => drawFrame({ scene, curves, frame: frames[slider.value] });

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(() => (slider.stepUp(), draw(), atEnd() && setPlaying(false)), 120) : null;
  $("#play").textContent = playing ? "Pause" : "Play";
}

function toggle() {
  if (!timer && atEnd()) slider.value = 0;
  setPlaying(!timer);
  draw();
}

function ask() {
  setPlaying(false);
  slider.value = slider.max; // only the last moment's trace is in the file
  draw();
  showWhy(why);
}

slider.oninput = () => (setPlaying(false), draw());
$("#play").onclick = toggle;
$("#ask").onclick = ask;
dark.onchange = draw;
addEventListener("resize", draw);
onKeys({ " ": toggle, p: toggle, w: ask });
showText($("#story"), text);
draw();
