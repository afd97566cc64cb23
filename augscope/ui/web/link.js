// Keeps the address bar in step with the settings, and scrolls up to the picture when the server asks for that.
// Every page has it, so it also starts what listens to the whole page.
export default function ({data}) {
  if (!window.augscopeListens) for (const start of [guardClicks, listenForUndo, listenForDrops]) start();
  window.augscopeListens = true;
  if (data.lifts > (window.augscopeLifts ?? data.lifts)) {
    document.querySelector("[data-testid=stMain]").scrollTo({top: 0, behavior: "smooth"});
  }
  window.augscopeLifts = Math.max(data.lifts, window.augscopeLifts ?? 0);
  writeLink(data);
}
