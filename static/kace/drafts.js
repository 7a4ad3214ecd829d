// Keeps unsaved card text. A form with data-draft="NAME" stores it for as long as the browser tab is open.
(() => {
  const { user } = document.body.dataset;
  const SENT = "kace:sent";
  const FIELDS = "input:not([type=hidden]), textarea, select";
  // A draft keeps the revisions that it began from, so that the server can detect a conflicting edit.
  const BASES = "[name=seen], [name=placement], [name=card_base], [name=other_base], [name=token]";
  const KEEPS_PROPOSAL = ["skip", "refile"];
  let unsaved = null;

  const keyOf = (element) => `kace:draft:${user}:${element.dataset.draft ?? element.dataset.draftNotice}`;
  const stored = (element) => JSON.parse(sessionStorage.getItem(keyOf(element)));

  function isChanged(field) {
    const initial = field.form.elements[`initial-${field.name}`];
    if (initial) return field.value !== initial.value;
    if ("refused" in field.form.dataset) return true;
    if (!field.options) return field.value !== field.defaultValue;
    return field.value !== (field.querySelector("[selected]") ?? field.options[0]).value;
  }

  function showNotices() {
    for (const notice of document.querySelectorAll("[data-draft-notice]")) {
      const draft = stored(notice);
      // Do not show the notice in the form that is being typed in.
      if (!draft || !notice.closest("form") || notice.closest("form") !== unsaved) notice.hidden = !draft;
      const text = notice.querySelector("[data-draft-text]");
      if (text && draft) text.textContent = [draft.title, draft.use_when, draft.body].filter(Boolean).join("\n\n");
    }
  }

  function keep(form) {
    const typed = [...form.querySelectorAll(FIELDS)].filter(isChanged);
    const values = [...typed, ...form.querySelectorAll(BASES)].map(({ name, value }) => [name, value]);
    if (typed.length) sessionStorage.setItem(keyOf(form), JSON.stringify(Object.fromEntries(values)));
    else sessionStorage.removeItem(keyOf(form));
  }

  function restore(form) {
    const draft = stored(form) ?? {};
    for (const field of form.querySelectorAll(`${FIELDS}, ${BASES}`)) field.value = draft[field.name] ?? field.value;
  }

  function open(root) {
    for (const form of kace.within(root, "[data-draft]")) {
      if ("refused" in form.dataset) keep((unsaved = form));
      else restore(form);
    }
    showNotices();
  }

  // After a full-page submit, drop the draft only if the new page shows a success message.
  if (user && document.querySelector("main .alert-success")) sessionStorage.removeItem(sessionStorage.getItem(SENT));
  sessionStorage.removeItem(SENT);
  open(document.body);
  // Back loads the editor anew. With the token that it had, the server knows that it was saved before.
  const token = document.querySelector("[data-draft]:not(dialog *) [name=token]");
  if (token) history.replaceState({ token: (token.value = history.state?.token ?? token.value) }, "");
  document.addEventListener("htmx:load", ({ target }) => target !== document.body && open(target));
  window.addEventListener("pageshow", showNotices);

  document.addEventListener("input", ({ target }) => {
    if (!target.form?.dataset.draft) return;
    keep((unsaved = target.form));
    showNotices();
  });

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.dataset.draft) {
      unsaved = null;
      if (!form.matches("[hx-post]")) sessionStorage.setItem(SENT, keyOf(form));
      return;
    }
    const editor = document.querySelector("dialog [data-draft][hx-post]");
    const decision = new FormData(form, event.submitter).get("decision");
    if (!editor || !stored(editor) || !decision || KEEPS_PROPOSAL.includes(decision)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    form.closest("dialog")?.close();
    editor.closest("dialog").showModal();
    const notice = editor.querySelector("[data-draft-notice]");
    notice.hidden = false;
    notice.focus();
  }, true);

  document.addEventListener("htmx:beforeOnLoad", ({ target, detail: { xhr } }) => {
    const saved = xhr.status === 200 && !xhr.getResponseHeader("HX-Redirect");
    if (saved && target.dataset.draft) sessionStorage.removeItem(keyOf(target));
  });

  document.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-discard]")) return;
    sessionStorage.removeItem(keyOf(target.closest("[data-draft-notice]")));
    unsaved = null;
    location.replace(location.pathname + location.search);
  });

  window.addEventListener("beforeunload", (event) => unsaved?.checkVisibility() && event.preventDefault());
})();
