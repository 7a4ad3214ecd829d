// Adds and removes the arms of a comparison. Each arm's fields end in its place in the list.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-add-arm], [data-remove-arm]")) return;
  const list = document.querySelector(".arms");
  const add = document.querySelector("[data-add-arm]");
  if (target === add) {
    const arm = list.appendChild(list.lastElementChild.cloneNode(true));
    for (const select of arm.querySelectorAll("select")) select.value = "";
    arm.querySelector("select").focus();
  } else {
    target.closest(".arm").remove();
  }
  [...list.children].forEach((arm, place) => {
    for (const field of arm.querySelectorAll(".field")) {
      const select = field.querySelector("select");
      select.name = select.name.replace(/\d+$/, place);
      select.id = field.querySelector("label").htmlFor = `id_${select.name}`;
    }
  });
  add.disabled = list.children.length >= Number(list.dataset.most);
  if (target !== add) add.focus();
  add.form.dispatchEvent(new Event("arms"));
});
