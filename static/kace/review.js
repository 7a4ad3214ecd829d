// Keyboard shortcuts for the review queue, and selection in the list of proposals.
(() => {
  const screen = document.getElementById("review");
  const bulk = document.getElementById("bulk");
  if (screen) listenToKeys();
  if (bulk?.querySelector("[data-select-page]")) listenToSelection();

  function listenToKeys() {
    // Ignore keys while the next proposal loads, so that nothing is decided unseen.
    let loading = false;
    screen.addEventListener("htmx:beforeRequest", (event) => {
      if (event.detail.target !== screen) return;
      if (loading) return event.preventDefault();
      loading = true;
      event.detail.xhr.addEventListener("loadend", () => (loading = false));
    });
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
