// Asks for the tabs again once the controls have come to rest, and only while the tabs can be seen.

const REST = 350; // milliseconds

export default function ({parentElement, setTriggerValue}) {
  const root = parentElement.querySelector(".as-watcher");
  root.refresh = () => setTriggerValue("stale", true);
  if (root.watching) return;
  root.watching = new AbortController();
  let stale = false, seen = false, timer = null;
  const check = () => {
    clearTimeout(timer);
    if (!root.isConnected) return root.watching.abort();
    timer = setTimeout(() => {
      if (!stale || !seen) return;
      const busy = [...document.querySelectorAll(".as-controls")].some(({panel}) => panel?.sent);
      if (busy || document.querySelector(".as-controls :active")) return check();
      stale = false;
      root.refresh();
    }, REST);
  };
  window.addEventListener("augscope:edited", () => {
    stale = true;
    check();
  }, {signal: root.watching.signal});
  // The margin leaves out the tabs' own labels, which peep over the window's lower edge.
  new IntersectionObserver(entries => {
    seen = entries.at(-1).isIntersecting;
    check();
  }, {rootMargin: "0px 0px -110px 0px"}).observe(root.closest(".st-key-tabs-area"));
}
