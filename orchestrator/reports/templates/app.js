// Pages work without this. It keeps a running run's seats up to date.
const live = document.getElementById("live");
if (live?.dataset.events) {
  let busy = false;
  let stale = false;

  const refresh = async () => {
    stale = true;
    if (busy) return;
    busy = true;
    try {
      while (stale) {
        stale = false;
        const response = await fetch(location.pathname);
        if (!response.ok) return;
        const page = new DOMParser().parseFromString(await response.text(), "text/html");
        const fresh = page.getElementById("live");
        if (!fresh?.dataset.events) return location.reload();
        live.replaceChildren(...fresh.childNodes);
      }
    } catch {
      // The server is restarting. The event stream connects again by itself.
    } finally {
      busy = false;
    }
  };

  const events = new EventSource(live.dataset.events);
  for (const name of ["open", "call.sent", "call.replied", "call.failed", "run.ended"]) {
    events.addEventListener(name, refresh);
  }
}
