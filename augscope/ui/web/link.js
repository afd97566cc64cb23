// Keeps the address bar in step with the settings. It replaces the entry, so that Back leaves the page, not one tick.
export default function ({data}) {
  if (data.lifts > (window.augscopeLifts ?? data.lifts)) {
    document.querySelector("[data-testid=stMain]").scrollTo({top: 0, behavior: "smooth"});
  }
  window.augscopeLifts = Math.max(data.lifts, window.augscopeLifts ?? 0);
  const path = location.pathname;
  const timer = setTimeout(() => {
    if (location.pathname === path) history.replaceState(history.state, "", path + (data.query ? `?${data.query}` : ""));
  }, 100);
  return () => clearTimeout(timer);
}
