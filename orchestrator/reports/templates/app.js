// Pages work without this. It adds form rows, local times, keys for ruling, and live updates.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const time of all("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
document.getElementById("sign-out").hidden = !document.cookie.includes("council_signed_in=");

const protocol = document.querySelector("select[name=protocol]");
if (protocol) {
  const showChosen = () => {
    for (const own of all("[data-for]")) own.hidden = own.dataset.for !== protocol.value;
  };
  protocol.addEventListener("change", showChosen);
  addEventListener("pageshow", showChosen);
}

for (const group of all("[data-rows]")) {
  const add = group.querySelector("[data-add]");
  const blank = group.querySelector(".line").cloneNode(true);
  group.addEventListener("click", ({ target }) => {
    if (target === add) {
      add.before(blank.cloneNode(true));
      const [text, label] = all("input, textarea, select", add.previousElementSibling);
      text.value = "";
      if (label) label.value = "unknown";
      text.focus();
    } else if ("remove" in target.dataset) {
      target.closest(".line").remove();
      add.focus();
    }
    all(".line", group).forEach((line, place) => {
      for (const named of all("[aria-label]", line)) named.ariaLabel = named.ariaLabel.replace(/\d+$/, place + 1);
    });
  });
}

const files = document.querySelector("input[name=evidence_file]");
files?.addEventListener("change", () => {
  const lines = [...files.files].map(({ name }) => {
    const line = document.getElementById("file-line").content.cloneNode(true);
    line.querySelector("span").textContent = name;
    line.querySelector("select").ariaLabel = `Label of ${name}`;
    return line;
  });
  document.getElementById("chosen-files").replaceChildren(...lines);
});

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && "noEnter" in event.target.dataset) {
    event.preventDefault(); // It would press the first option's button.
    event.target.blur();
  } else if (!(event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select"))) {
    all("[data-key]").find(({ dataset }) => dataset.key === event.key)?.click();
  }
});

const live = document.getElementById("live");
const poll = async () => {
  try {
    const response = await fetch(live.dataset.poll, { signal: AbortSignal.timeout(10000) });
    if (!response.ok) return location.reload();
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
    if (!fresh.dataset.poll) return location.reload();
    if (fresh.innerHTML !== live.innerHTML) live.replaceChildren(...fresh.childNodes);
  } catch {
    const status = live.querySelector("[role=status]");
    status.className = "notice warn";
    status.textContent = "The server cannot be reached. This goes on when it is back.";
  }
  setTimeout(poll, document.hidden ? 5000 : 700);
};
if (live?.dataset.poll) poll();
