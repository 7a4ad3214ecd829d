// A preset fills in the address and the concurrency, and the name unless one was typed.
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-preset]");
  if (!button) return;
  const { base_url: url, concurrency, name, model } = button.form.elements;
  const presets = [...document.querySelectorAll("[data-preset]")].map((each) => each.dataset.preset.toLowerCase());
  url.value = button.dataset.url;
  concurrency.value = button.dataset.concurrency;
  if (!name.value || presets.includes(name.value)) name.value = button.dataset.preset.toLowerCase();
  document.getElementById("preset-hint").textContent = button.dataset.hint;
  model.focus();
});
