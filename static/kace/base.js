// Behaviour that every page shares. templates/base.html lists the hooks.
window.kace = {};

(() => {
  const TOAST_MS = { success: 4000, danger: 12000 };
  const FOLD_ABOVE_PX = 360;
  // A form that returns a download leaves its page open, so it must be enabled again.
  const RESUBMIT_AFTER_MS = 10000;
  const NEXT_KEY_MS = 400;
  const FOCUSED = "kace:focused";

  function make(tag, properties) {
    return Object.assign(document.createElement(tag), properties);
  }

  kace.within = (root, selector) => [...(root.matches(selector) ? [root] : []), ...root.querySelectorAll(selector)];

  // Not a shortcut: typing in a field, a key with Ctrl, Meta or Alt, or any key while a dialog is open.
  kace.isShortcut = (event) =>
    !(event.ctrlKey || event.metaKey || event.altKey) &&
    !event.target.closest("input:not([type=checkbox]), textarea, select")?.checkVisibility() &&
    !document.querySelector("dialog[open]");

  kace.toast = (text, level = "success") => {
    const shelf = document.getElementById("toasts");
    if ([...shelf.children].some((toast) => toast.textContent === text)) return;
    const toast = make("div", { className: `alert alert-${level}`, role: level === "danger" ? "alert" : "status" });
    const close = make("button", { className: "btn-close", ariaLabel: "Dismiss", onclick: () => toast.remove() });
    toast.append(make("div", { textContent: text }), close);
    shelf.append(toast);
    setTimeout(() => toast.remove(), TOAST_MS[level] ?? TOAST_MS.danger);
  };

  // A canvas cannot read light-dark(), so an element resolves the variable for it.
  kace.color = (variable) => {
    const probe = document.body.appendChild(make("span"));
    probe.style.color = `var(${variable})`;
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  };

  // Observe sizes instead of reading them once: an element in a hidden tab has no size until shown.
  const folds = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (target.scrollHeight <= FOLD_ABOVE_PX) continue;
      folds.unobserve(target);
      const button = make("button", { type: "button", className: "fold-toggle" });
      const show = (open) => {
        target.dataset.fold = open ? "open" : "closed";
        Object.assign(button, { textContent: open ? "Show less" : "Show all", ariaExpanded: open });
      };
      button.onclick = () => {
        show(target.dataset.fold === "closed");
        if (target.dataset.fold === "closed") button.scrollIntoView({ block: "nearest" });
      };
      requestAnimationFrame(() => {
        show(false);
        target.after(button);
      });
    }
  });

  const scrollers = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      const scrolls = target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight;
      if (scrolls) target.tabIndex = 0;
    }
  });

  const WATCHED = [[folds, "[data-fold='']"], [scrollers, ".table-responsive, .markup table, pre"]];

  document.addEventListener("htmx:load", ({ target }) => {
    for (const bar of kace.within(target, "[data-width]")) bar.style.width = `${parseFloat(bar.dataset.width) || 0}%`;
    for (const [observer, selector] of WATCHED) kace.within(target, selector).forEach((it) => observer.observe(it));
  });
  document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
    if (target instanceof Element) for (const [observer] of WATCHED) observer.unobserve(target);
  });

  document.addEventListener("toast", ({ detail }) => kace.toast(detail.text ?? detail.value, detail.level));
  document.addEventListener("htmx:configRequest", ({ detail }) => {
    detail.headers["X-CSRFToken"] = document.body.dataset.csrfToken;
  });
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    const isRefusedForm = [400, 409, 422].includes(detail.xhr.status) && hasType(detail.xhr, "text/html");
    if (isRefusedForm) Object.assign(detail, { shouldSwap: true, isError: false });
  });
  document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
    const explained = hasType(xhr, "text/plain") && xhr.responseText;
    kace.toast(explained || `The server answered with error ${xhr.status}. Try again.`, "danger");
  });
  for (const failure of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(failure, () => kace.toast("Cannot reach the server. Is it still running?", "danger"));
  }

  function hasType(xhr, type) {
    return xhr.getResponseHeader("Content-Type")?.startsWith(type);
  }

  function stop(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  // These two listen in the capture phase, so that they run before htmx's handlers.
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button, input[type=submit], a");
    if (!button) return;
    const submits = button.type === "submit" && button.form?.matches("[method=post i], [hx-post]");
    // By the second click of a double click, the next proposal's button may be under the pointer.
    if (event.detail > 1 && (submits || button.matches("[hx-post]"))) return stop(event);
    if (button.dataset.confirm && !confirm(button.dataset.confirm)) stop(event);
  }, true);

  const sent = new Set();
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (sent.has(form) || form.matches("[hx-post].htmx-request")) return stop(event);
    if (form.dataset.confirm && !confirm(form.dataset.confirm)) stop(event);
  }, true);
  window.addEventListener("submit", ({ target: form, defaultPrevented }) => {
    if (defaultPrevented || !form.matches("[method=post i]")) return;
    sent.add(form);
    setTimeout(() => sent.delete(form), RESUBMIT_AFTER_MS);
  });
  window.addEventListener("pageshow", () => sent.clear());

  // An arrow key changes a menu at once, so wait for the next key, and give the focus back on the new page.
  let keyed = null;
  let submitting;
  document.addEventListener("keydown", ({ target }) => (keyed = target));
  document.addEventListener("pointerdown", () => (keyed = null));
  document.addEventListener("change", ({ target }) => {
    if (!target.closest("[data-autosubmit]")) return;
    clearTimeout(submitting);
    if (target !== keyed) return target.form.requestSubmit();
    submitting = setTimeout(() => {
      sessionStorage.setItem(FOCUSED, document.activeElement.name ?? "");
      target.form.requestSubmit();
    }, NEXT_KEY_MS);
  });
  const focused = sessionStorage.getItem(FOCUSED);
  sessionStorage.removeItem(FOCUSED);
  if (focused) document.getElementsByName(focused)[0]?.focus();

  document.addEventListener("click", async (event) => {
    // Going back through the history, unlike following the link, restores what was typed.
    if (event.target.closest("[data-back]") && history.length > 1) {
      event.preventDefault();
      history.back();
    }
    const button = event.target.closest("[data-copy]");
    if (!button) return;
    const source = document.querySelector(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(source.value ?? source.textContent);
      kace.toast("Copied.");
    } catch {
      kace.toast("The browser does not allow copying here. Select the text and copy it.", "danger");
    }
  });
})();
