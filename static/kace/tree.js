// Relocating a card, by dragging or from the keyboard, and the presets of a new tree.
(() => {
  const sheet = document.getElementById("move-card");
  let dragged = null;

  function prepare(card, place) {
    const form = sheet.querySelector("form");
    // Set as an attribute, since the form has a field called "action".
    form.setAttribute("action", card.dataset.move);
    form.elements.base.value = card.dataset.base;
    form.elements.place.value = place;
    return form;
  }

  function openMoveDialog(card) {
    prepare(card, card.closest("[data-place]").dataset.place);
    kace.openSheet(sheet);
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches("button[data-move]")) openMoveDialog(target);
    if (target.dataset.domains) target.form.elements.domains.value = target.dataset.domains;
  });
  if (!sheet) return;

  document.addEventListener("keydown", (event) => {
    if (event.key === "m" && event.target.matches("[data-move]") && kace.isShortcut(event)) openMoveDialog(event.target);
  });

  function mark(cell) {
    document.querySelector(".map-target")?.classList.remove("map-target");
    cell?.classList.add("map-target");
  }

  function destination({ target }) {
    const cell = target.closest(".map-cell[data-place]");
    return dragged && !cell?.contains(dragged) ? cell : null;
  }

  document.addEventListener("dragstart", ({ target }) => (dragged = target.closest?.("[data-move]")));
  document.addEventListener("dragend", () => mark((dragged = null)));
  for (const type of ["dragenter", "dragover"]) {
    document.addEventListener(type, (event) => {
      mark(destination(event));
      if (destination(event)) event.preventDefault();
    });
  }
  document.addEventListener("drop", (event) => {
    const cell = destination(event);
    if (!cell) return;
    event.preventDefault();
    prepare(dragged, cell.dataset.place).requestSubmit();
  });
})();
