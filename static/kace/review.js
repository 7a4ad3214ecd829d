// Keyboard shortcuts for the review queue, and selection in the list of proposals.
(() => {
  const screen = document.getElementById("review");
  const bulk = document.getElementById("bulk");
  const PAUSE_MS = 800;
  const PRESENCE_MS = 10000;
  if (screen) listenToKeys();
  if (screen) setInterval(renewPresence, PRESENCE_MS);
  if (bulk?.querySelector("[data-select-page]")) listenToSelection();

  // Not through htmx: a failure, or a login that has ended, must not interrupt someone who is typing.
  async function renewPresence() {
    const note = screen.querySelector("[data-presence]");
    if (!note || document.hidden) return;
    const headers = { "X-CSRFToken": document.body.dataset.csrfToken };
    const response = await fetch(note.dataset.presence, { method: "POST", headers, redirect: "manual" }).catch(() => null);
    if (response?.ok) note.textContent = await response.text();
  }

  function listenToKeys() {
    // Keys that are pressed while the next proposal loads were typed without seeing it, and so are those that
    // follow without a pause. None of them decides anything. What follows an `r` is kept as the reason.
    let loading = false;
    let ahead = null;
    let pause;

    function waitForPause() {
      clearTimeout(pause);
      pause = setTimeout(() => loading || (ahead = null), PAUSE_MS);
    }

    function loaded() {
      loading = false;
      if (ahead === null) return;
      waitForPause();
      const reason = !screen.querySelector("[role=alert]") && screen.querySelector("#reject-reason");
      if (!ahead.startsWith("r")) return kace.toast("Keys pressed before the proposal was shown were ignored.", "warning");
      if (!reason) return kace.toast(`Nothing was rejected. You typed: ${ahead.slice(1)}`, "danger");
      reason.value = ahead.slice(1);
      kace.openSheet(reason.closest("dialog"));
    }

    screen.addEventListener("htmx:beforeRequest", (event) => {
      if (event.detail.target !== screen) return;
      if (loading) return event.preventDefault();
      loading = true;
      event.detail.xhr.addEventListener("loadend", loaded);
    });

    document.addEventListener("keydown", (event) => {
      const { key } = event;
      const types = key.length === 1 && !event.ctrlKey && !event.metaKey;
      if (!(loading || ahead !== null) || !(types || key === "Enter" || key === "Backspace")) return;
      // Skimming with j and k, or holding a key, is not typing.
      const skims = ahead === null && (event.repeat || "jk".includes(key));
      if (!skims) waitForPause();
      if (!loading && key !== "Enter" && event.target.matches("dialog[open] textarea")) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      if (!skims) ahead = key === "Backspace" ? (ahead ?? "").slice(0, -1) : (ahead ?? "") + (types ? key : "");
    }, true);

    htmx.config.defaultSettleDelay = 0;

    screen.addEventListener("htmx:afterSwap", ({ target }) => {
      if (target !== screen) return;
      if (screen.getBoundingClientRect().top < 0) screen.scrollIntoView({ behavior: "instant" });
      screen.focus({ preventScroll: true });
      const announced = screen.querySelectorAll("[data-announce], .proposal .card-content-title, .empty-title");
      document.getElementById("announcer").textContent = [...announced].map((it) => it.textContent).join(". ");
    });

    document.addEventListener("keydown", (event) => {
      if (!kace.isShortcut(event)) return;
      if (event.key === "?") return kace.openSheet(document.getElementById("keys"));
      // The arrows scroll a wide formula or table that has the focus.
      if (event.key.startsWith("Arrow") && event.target.closest(".markup")) return;
      const button = screen.querySelector(`[data-key~="${CSS.escape(event.key)}"]`);
      if (!button) return;
      event.preventDefault();
      if (!loading && !(event.repeat && button.type === "submit")) button.click();
    });

    screen.addEventListener("keydown", (event) => {
      const chosen = event.key === "ArrowDown" && event.target.name === "q" && screen.querySelector("#replaceable :checked");
      if (chosen) chosen.focus();
    });

    // Enter must not choose from the results of an earlier search.
    screen.addEventListener("input", ({ target }) => {
      if (target.name === "q") document.getElementById("replaceable").replaceChildren();
    });

    screen.addEventListener("click", ({ target }) => {
      const button = target.closest("[data-step]");
      if (!button) return;
      const steps = button.parentElement;
      const addresses = steps.dataset.addresses.trim().split(" ");
      const position = steps.querySelector("[data-position]");
      const index = (position.textContent - 1 + Number(button.dataset.step) + addresses.length) % addresses.length;
      position.textContent = index + 1;
      htmx.ajax("get", addresses[index], { source: steps, target: "#evidence" });
    });
  }

  function listenToSelection() {
    const boxes = [...bulk.querySelectorAll("[name=id]")];
    const page = bulk.querySelector("[data-select-page]");
    const everything = bulk.querySelector("[name=up_to]");
    let previous = null;

    function show() {
      const checked = boxes.filter((box) => box.checked).length;
      page.checked = checked === boxes.length;
      page.indeterminate = checked > 0 && !page.checked;
      if (everything && !page.checked) everything.checked = false;
      const count = everything?.checked ? Number(everything.dataset.count) : checked;
      document.getElementById("selected").textContent = count ? `${count.toLocaleString("en")} selected` : "";
      for (const button of bulk.querySelectorAll("[data-needs-selection]")) button.disabled = !count;
    }

    bulk.addEventListener("click", ({ target, shiftKey }) => {
      if (target === page || target === everything) boxes.forEach((box) => (box.checked = target.checked));
      if (boxes.includes(target)) {
        const ends = [target, (shiftKey && previous) || target].map((box) => boxes.indexOf(box));
        boxes.slice(Math.min(...ends), Math.max(...ends) + 1).forEach((box) => (box.checked = target.checked));
        previous = target;
      }
      show();
    });
    // Enter on a checkbox would press the form's first button, and accept.
    bulk.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target.type === "checkbox") event.preventDefault();
    });
    window.addEventListener("pageshow", show);
  }
})();
