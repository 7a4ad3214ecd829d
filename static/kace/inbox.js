// One key for each decision in the inbox. A key that is held down decides only once.
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return event.target.closest("[data-key]")?.blur();
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) return;
  const control = [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === event.key);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
});
