// Choosing the data, or dropping one's own on the page.

const option = (value, text) => el("option", { value }, text);

function drawData({ data, own, name, notes, columns, target }) {
  const titles = { ...MENUS.data, ...(own && { [MENUS.own]: own }) };
  titles[data] ??= name;
  redraw($("#data"), Object.entries(titles).map(([value, text]) => option(value, text)));
  $("#data").value = data;
  redraw($("#target"), columns.map((column) => option(column, column)));
  $("#target").value = target;
  $("#target-choice").hidden = !columns.length;
  $("#pens").hidden = data !== "drawn";
  redraw($("#notes"), notes.map((text) => el("div", {}, text)));
}

const base64Of = (blob) => new Promise((resolve, reject) => {
  const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result.split("base64,")[1] ?? ""), onerror: reject });
  reader.readAsDataURL(blob);
});

/** `found` yields [path, file]. */
async function upload(found) {
  const { upload: mostBytes, files: mostFiles } = MENUS.limits;
  const files = [];
  let bytes = 0;
  for await (const [path, file] of found) {
    if ((bytes += file.size) > mostBytes || files.length === mostFiles) {
      return complain(`The page takes up to ${mostBytes / 1e6} MB in ${counted(mostFiles, "file")}. For more, name the data: chainrule play DATA`);
    }
    files.push([path, await base64Of(file)]);
  }
  if (files.length) send({ type: "UseFiles", files: Object.fromEntries(files) });
}

async function* filesIn(entries) {
  for (const entry of entries) {
    if (entry.isFile) yield [entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))];
    else {
      const reader = entry.createReader();
      for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) yield* filesIn(some);
    }
  }
}

const withPaths = (files) => [...files].map((file) => [file.webkitRelativePath || file.name, file]);
const unreadable = () => complain("The browser could not read those files.");

$("#data").onchange = ({ target }) => send({ type: "UseData", name: target.value }, "data");
$("#target").onchange = ({ target }) => send({ type: "UseTarget", column: target.value }, "target");
for (const kind of ["file", "folder"]) {
  $(`#pick-${kind}`).onclick = () => $(`#${kind}`).click();
  $(`#${kind}`).onchange = ({ target }) => upload(withPaths(target.files)).catch(unreadable).then(() => (target.value = ""));
}
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind !== "drop") return;
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    upload(entries.length ? filesIn(entries) : withPaths(event.dataTransfer.files)).catch(unreadable);
  });
}
