"use strict";

// Reject files over the size limit before they are uploaded.
for (const input of document.querySelectorAll("[data-max-bytes]")) {
  input.addEventListener("change", () => {
    const size = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const limit = Number(input.dataset.maxBytes);
    input.setCustomValidity(size > limit ? `The limit is ${(limit / 1e6).toLocaleString("en")} MB. Import in parts.` : "");
    input.reportValidity();
  });
}

// Uploads and imports can take a while. Show progress on the button, and ignore a second click.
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
    form.addEventListener("htmx:afterRequest", ({ detail }) => detail.successful || restore(), { once: true });
  });
}

// Refresh the preview when an option changes. Text fields refresh only on Enter, because their change
// event also fires when the user clicks Import, and would replace that submission. A list of several
// columns takes several clicks, so it waits for the Preview button.
document.querySelector("[data-refreshes]")?.addEventListener("change", ({ target }) => {
  if (!["text", "number", "select-multiple"].includes(target.type)) target.form.requestSubmit();
});
