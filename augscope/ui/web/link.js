// Keeps the address bar in step with the settings. It replaces the entry, so that Back leaves the page, not one tick.
export default function ({data}) {
  const path = location.pathname;
  const timer = setTimeout(() => {
    if (location.pathname === path) history.replaceState(history.state, "", path + (data.query ? `?${data.query}` : ""));
  }, 100);
  return () => clearTimeout(timer);
}
