// Runs before the first paint, so that a dark page never flashes white.
(() => {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

  function apply() {
    const choice = localStorage.getItem("kace-theme") ?? "system";
    const system = systemIsDark.matches ? "dark" : "light";
    document.documentElement.dataset.bsTheme = choice === "system" ? system : choice;
    for (const button of document.querySelectorAll("button[data-theme]")) {
      button.setAttribute("aria-pressed", button.dataset.theme === choice);
    }
  }

  function change() {
    apply();
    document.dispatchEvent(new Event("kace:theme"));
  }

  apply();
  document.addEventListener("DOMContentLoaded", apply);
  systemIsDark.addEventListener("change", change);
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-theme]");
    if (!button) return;
    localStorage.setItem("kace-theme", button.dataset.theme);
    change();
  });
})();
