"use strict";

// A file past the limit is refused before it is sent.
for (const input of document.querySelectorAll("[data-max-bytes]")) {
  input.addEventListener("change", () => {
    const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const limit = Number(input.dataset.maxBytes);
    input.setCustomValidity(size > limit ? `The limit is ${(limit / 1e6).toLocaleString("en")} MB. Import in parts.` : "");
    input.reportValidity();
  });
}

// Uploads and imports can take a while. The button says so, and a second click sends nothing.
for (const form of document.querySelectorAll("form[data-busy]")) {
  form.addEventListener("submit", (event) => {
    const button = event.submitter;
    if (!button || button.hidden) return;
    if (form.ariaBusy === "true") return event.preventDefault();
    const label = button.textContent;
    form.ariaBusy = "true";
    button.textContent = form.dataset.busy;
    const restore = () => ([form.ariaBusy, button.textContent] = [null, label]);
    window.addEventListener("pageshow", restore, { once: true });
  });
}

// Text fields wait for Enter: leaving one by a click on Import must not refresh the preview instead.
document.querySelector("[data-refreshes]")?.addEventListener("change", ({ target }) => {
  if (target.type !== "text") target.form.requestSubmit();
});
