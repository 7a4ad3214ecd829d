// Dialogs and the card editor.
(() => {
  kace.openSheet = (sheet) => {
    sheet.showModal();
    const wanted = ["[data-focus]", "input:checked"].map((selector) => sheet.querySelector(selector));
    wanted.find(Boolean)?.focus();
  };

  document.addEventListener("click", ({ target }) => {
    const opener = target.closest("[data-open]");
    if (opener) kace.openSheet(document.getElementById(opener.dataset.open));
    target.closest("[data-close]")?.closest("dialog").close();
  });
  document.addEventListener("htmx:load", ({ target }) => kace.within(target, "[data-opened]").forEach(kace.openSheet));

  function stepThroughGrid(event) {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    const cell = event.target.closest(".place-grid td");
    if (!step || !cell) return;
    event.preventDefault();
    const row = cell.closest("table").rows[cell.parentElement.rowIndex + step[0]];
    const radio = row?.cells[cell.cellIndex + step[1]]?.querySelector("input");
    radio?.click();
    radio?.focus();
  }

  function submitOnEnter(event) {
    const { target } = event;
    const anywhere = (event.ctrlKey || event.metaKey) && target.closest("dialog, [data-draft]");
    const here = !event.shiftKey && target.matches("[data-enter-submits], dialog [type=radio]");
    if (event.key !== "Enter" || event.isComposing || !(anywhere || here)) return;
    event.preventDefault();
    (target.closest("dialog") ?? target.closest("form")).querySelector("button:not([type=button])")?.click();
  }

  document.addEventListener("keydown", stepThroughGrid);
  document.addEventListener("keydown", submitOnEnter);

  const tab = document.querySelector(".tree-tabs [aria-current]");
  if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - innerWidth / 2;
})();
