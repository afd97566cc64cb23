// Asks for the tabs again once the controls have come to rest, and only while the tabs can be seen.
// Until then they are faded, since they speak of an earlier setting.

const REST = 600; // milliseconds

export default function ({parentElement, data, setTriggerValue}) {
  const root = parentElement.querySelector(".as-watcher");
  root.refresh = () => {
    root.stale = false;
    setTriggerValue("stale", true);
  };
  const area = root.closest(".st-key-tabs-area");
  if (root.run !== data.run && !root.stale) area.removeAttribute("data-behind");
  root.run = data.run;
  if (root.watching) return;
  root.watching = new AbortController();
  let seen = false, timer = null;
  const check = () => {
    clearTimeout(timer);
    if (!root.isConnected) return root.watching.abort();
    timer = setTimeout(() => {
      if (!root.stale || !seen) return;
      const busy = [...document.querySelectorAll(".as-controls")].some(({panel}) => panel?.sent);
      if (busy || document.querySelector(".as-controls :active")) return check();
      root.refresh();
    }, REST);
  };
  window.addEventListener("augscope:edited", () => {
    root.stale = true;
    area.toggleAttribute("data-behind", true);
    check();
  }, {signal: root.watching.signal});
  // The margin leaves out the tabs' own labels, which peep over the window's lower edge.
  new IntersectionObserver(entries => {
    seen = entries.at(-1).isIntersecting;
    area.toggleAttribute("data-away", !seen);
    check();
  }, {rootMargin: "0px 0px -170px 0px"}).observe(area);
}
