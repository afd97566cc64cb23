// Keeps a click on one of Streamlit's buttons from acting on anything but what is on the screen.

const BUTTONS = ["stButton", "stDownloadButton", "stPopover", "stCode"].map(id => `[data-testid=${id}] button`).join();
const LONGEST_WAIT = 30000; // milliseconds

const pause = time => new Promise(resolve => setTimeout(resolve, time));
const isEditing = () => [...document.querySelectorAll(".as-controls")].some(({panel}) => panel?.sent);
const isRunning = () => !document.querySelector("[data-test-script-state=notRunning]");

async function until(isDone) {
  for (const start = performance.now(); !isDone(); await pause(20)) if (performance.now() - start > LONGEST_WAIT) return false;
  return true;
}

// A typed value is sent when its box loses the focus, which is as the button goes down. The click waits for the answer,
// and in a tab also for the tab to catch up.
async function clickWhenSettled(button, area) {
  const text = button.textContent, keyed = button.closest("[class*=st-key-]");
  const key = [...keyed?.classList ?? []].find(name => name.startsWith("st-key-"));
  if (!await until(() => !isEditing())) return;
  if (area?.hasAttribute("data-behind")) area.querySelector(".as-watcher").refresh();
  if (!await until(() => !area?.hasAttribute("data-behind") && !isRunning())) return;
  await pause(50);
  const again = [button, ...document.querySelectorAll(`.${key} button`)];
  again.find(each => each.isConnected && each.textContent === text)?.click();
}

function guardClicks() {
  document.addEventListener("click", event => {
    const button = event.target.closest?.(BUTTONS), area = button?.closest(".st-key-tabs-area");
    if (!button || !event.isTrusted) return;
    // After a removal the next row's button lies under the pointer, where the second half of a double click would hit it.
    const slipped = event.detail > 1 && button.closest("[class*=st-key-Remove]");
    if (!slipped && !isEditing() && !area?.hasAttribute("data-behind")) return;
    event.stopImmediatePropagation();
    event.preventDefault();
    if (!slipped) clickWhenSettled(button, area);
  }, {capture: true});
}

function listenForUndo() {
  document.addEventListener("keydown", async event => {
    const key = event.key?.toLowerCase(), typing = event.target.typing || event.target.matches("textarea, input[type=text]");
    if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || typing) return;
    event.preventDefault();
    await until(() => !isEditing());
    const buttons = document.querySelectorAll(`.st-key-${key === "y" || event.shiftKey ? "Redo" : "Undo"} button`);
    buttons[0]?.click();
  });
}
