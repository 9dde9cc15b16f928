// Pages work without this. It hides other protocols' options, and keeps a running run's seats up to date.
const protocol = document.querySelector("select[name=protocol]");
if (protocol) {
  const showChosen = () => {
    for (const own of document.querySelectorAll("[data-for]")) own.hidden = own.dataset.for !== protocol.value;
  };
  protocol.addEventListener("change", showChosen);
  addEventListener("pageshow", showChosen);
}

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
