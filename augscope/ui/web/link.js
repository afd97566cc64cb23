// Keeps the address bar in step with the settings, and scrolls the page when the server asks for that.

const LONGEST_GROWTH = 20000; // milliseconds

// A container may come later than the request, and can reach the top only as it fills. The visitor's own hand ends this.
function scrollToContainer(key) {
  const ended = new AbortController(), start = performance.now(), path = location.pathname;
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => ended.abort(), {signal: ended.signal});
  let height = 0;
  const timer = setInterval(() => {
    if (performance.now() - start > LONGEST_GROWTH || location.pathname !== path) ended.abort();
    if (ended.signal.aborted) return clearInterval(timer);
    const container = document.querySelector(`.st-key-${key}`);
    if (!container || container.offsetHeight === height) return;
    height = container.offsetHeight;
    container.style.scrollMarginTop = "4rem";
    container.scrollIntoView({behavior: "smooth"});
  }, 100);
}

export default function ({data}) {
  if (data.scrolls > (window.augscopeScrolls ?? data.scrolls)) {
    if (data.scrollsTo) scrollToContainer(data.scrollsTo);
    else document.querySelector("[data-testid=stMain]").scrollTo({top: 0, behavior: "smooth"});
  }
  window.augscopeScrolls = Math.max(data.scrolls, window.augscopeScrolls ?? 0);
  writeLink(data);
}
