// Hands files and folders that are dropped anywhere on the page to its uploader.

// A page that is about other files than the visitor's dataset marks their uploader as the target.
const UPLOADERS = [".st-key-drop-target", ".st-key-quick-upload", ".st-key-home-upload"];
const uploader = () => UPLOADERS.map(key => document.querySelector(`${key} input[type=file]`)).find(Boolean);
const LONGEST_UPLOAD = 120000; // milliseconds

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

// An uploader is replaced once the server has taken its files, and any that it was given meanwhile would be lost.
async function handOver(files) {
  const input = uploader(), start = performance.now();
  if (!input || !files.length) return;
  input.files = files;
  input.dispatchEvent(new Event("change", {bubbles: true}));
  const hasFailed = () => input.closest("[data-testid=stFileUploader]").querySelector("[aria-invalid=true]");
  do await new Promise(resolve => setTimeout(resolve, 50));
  while ((!uploader() || (input.isConnected && !hasFailed())) && performance.now() - start < LONGEST_UPLOAD);
}

function listenForDrops() {
  let handing = Promise.resolve();
  const isOurs = event => event.dataTransfer?.types.includes("Files") && uploader()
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
    handing = handing.then(() => handOver(all.files));
  }, {capture: true});
}
