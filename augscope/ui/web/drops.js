// Hands files and folders that are dropped anywhere on the page to its uploader.

const UPLOADER = ":is(.st-key-quick-upload, .st-key-home-upload) input[type=file]";

// Each file of a folder is named by its path, as the folder uploader names them.
async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [new File([file], entry.fullPath.slice(1), {type: file.type})];
  }
  const reader = entry.createReader(), files = [];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    files.push(...(await Promise.all(batch.map(filesUnder))).flat());
  }
  return files;
}

function listenForDrops() {
  const isOurs = event => event.dataTransfer?.types.includes("Files") && document.querySelector(UPLOADER)
    && !event.target.closest?.("[data-testid=stFileUploaderDropzone]");
  const invite = on => document.body.classList.toggle("as-dropping", Boolean(on));
  document.addEventListener("dragover", event => {
    invite(isOurs(event));
    if (!isOurs(event)) return;
    event.preventDefault();
    event.stopPropagation();
  }, {capture: true});
  document.addEventListener("dragleave", event => event.relatedTarget || invite(false), {capture: true});
  document.addEventListener("drop", async event => {
    invite(false);
    if (!isOurs(event)) return;
    event.preventDefault();
    event.stopPropagation();
    const found = [...event.dataTransfer.items].filter(item => item.kind === "file").map(item => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesUnder(entry) : item.getAsFile();
    });
    const all = new DataTransfer();
    for (const file of (await Promise.all(found)).flat()) all.items.add(file);
    const input = document.querySelector(UPLOADER);
    input.files = all.files;
    input.dispatchEvent(new Event("change", {bubbles: true}));
  }, {capture: true});
}
