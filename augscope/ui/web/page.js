// Is on every page. It carries events by a rerun of the whole page, and listens for what may happen anywhere on it.

// Whatever the visitor does next must act on the edits that they have made, so those go ahead of it on the same socket.
function sendEditsAhead(event) {
  const next = event.type === "focusout" ? event.relatedTarget : event.target;
  if (!next?.closest?.(".as-controls")) outbox.sendAll();
}

function undoByKey(event) {
  const key = event.key?.toLowerCase(), typing = event.target.typing || event.target.matches("textarea, input[type=text]");
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || typing) return;
  event.preventDefault();
  outbox.sendAll({to: "history", back: key === "z" && !event.shiftKey});
}

// After a removal the next row's button lies under the pointer, where the second half of a double click would hit it.
function ignoreSecondRemoval(event) {
  if (event.detail > 1 && event.target.closest?.("[class*=st-key-Remove] button")) event.stopImmediatePropagation();
}

export default function ({data, setTriggerValue}) {
  outbox.connect(data, setTriggerValue);
  if (window.augscopeListens) return;
  window.augscopeListens = true;
  for (const type of ["pointerdown", "focusout"]) document.addEventListener(type, sendEditsAhead, {capture: true});
  document.addEventListener("keydown", undoByKey);
  document.addEventListener("click", ignoreSecondRemoval, {capture: true});
  listenForDrops();
}
