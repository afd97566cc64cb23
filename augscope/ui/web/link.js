// Keeps the address bar in step with the settings, and scrolls up to the picture when the server asks for that.
export default function ({data}) {
  if (data.lifts > (window.augscopeLifts ?? data.lifts)) {
    document.querySelector("[data-testid=stMain]").scrollTo({top: 0, behavior: "smooth"});
  }
  window.augscopeLifts = Math.max(data.lifts, window.augscopeLifts ?? 0);
  writeLink(data);
}
