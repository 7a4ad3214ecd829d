// Typesets each .math element as it nears the screen. One that KaTeX cannot read keeps showing its source.
(() => {
  const katexAddress = document.currentScript.dataset.katex;
  const SHORT_PAGE = 150;
  const DISPLAY_ONLY = /\\begin\{(align|alignat|gather|equation)\*?\}|\\tag\b/;

  // LaTeX that problem sets use and KaTeX lacks.
  const MACROS = {
    "\\mbox": "\\text{#1}",
    "\\ensuremath": "#1",
    "\\textsc": "\\text{#1}",
    "\\label": "\\@firstoftwo{}{#1}",
    "\\cline": "\\@firstoftwo{}{#1}",
    "\\vspace": "\\@firstoftwo{}{#1}",
    "\\multicolumn": "\\@secondoftwo{#1#2}{#3}",
    "\\noalign": "\\@firstoftwo{}{#1}",
    "\\arraystretch": "1",
    "\\framebox": "\\fbox{#1}",
    "\\cancelto": "\\cancel{#2}^{#1}",
    "\\indent": "",
    "\\hfill": "",
    "\\qedhere": "",
    "\\overarc": "\\overgroup{#1}",
    "\\overparen": "\\overgroup{#1}",
    "\\wideparen": "\\overgroup{#1}",
    "\\arc": "\\overgroup{#1}",
    "\\dotsc": "\\ldots",
    "\\hdots": "\\ldots",
    "\\lcm": "\\operatorname{lcm}",
    "\\cis": "\\operatorname{cis}",
    "\\textdollar": "\\$",
  };
  const REWRITES = [
    [/\\begin\{eqnarray\*?\}/g, "\\begin{darray}{rcl}"],
    [/\\end\{eqnarray\*?\}/g, "\\end{darray}"],
    [/\\(begin|end)\{multline\*?\}/g, "\\$1{gathered}"],
    [/\\(begin|end)\{displaymath\}/g, ""],
    // Equation numbers would otherwise continue from one card or reply to the next.
    [/\\(begin|end)\{(align|alignat|gather|equation)\}/g, "\\$1{$2*}"],
    [/\\begin\{tabular\}(?:\[\w\])?(\{(?:[^{}]|\{[^{}]*\})*\})([^]*?)\\end\{tabular\}/g, tabularAsArray],
    [/\\begin\{array\}(?:\[\w\])?\{((?:[^{}]|\{[^{}]*\})*)\}/g, (_, columns) => `\\begin{array}{${plain(columns)}}`],
    // In a problem's text, a per cent sign is never a comment.
    [/(?<!\\)%/g, "\\%"],
  ];

  function plain(columns) {
    return columns.replace(/@(\{[^{}]*\}|\\\W|\\[a-z]+)/g, "").replace(/p\{[^{}]*\}/g, "l");
  }

  // The cells of a tabular are text, and those of an array are mathematics.
  function tabularAsArray(_, columns, body) {
    const parts = body.split(/((?<!\\)&|\\\\(?:\[[^\]]*\])?|\\hline|\\cline\{[^{}]*\})/);
    const cell = (text) => text.trim().replace(/^\\multicolumn\{\d+\}\{[^{}]*\}/, "");
    const cells = parts.map((part, index) => (index % 2 || !part.trim() ? part : `\\text{${cell(part)}}`));
    return `\\begin{array}${columns}${cells.join(" ")}\\end{array}`;
  }

  let loading;
  function loadKatex() {
    return (loading ??= new Promise((onload) => {
      document.head.append(Object.assign(document.createElement("script"), { src: katexAddress, onload }));
    }));
  }

  function toHtml(source, display) {
    let tex = REWRITES.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), source);
    if (!display) tex = tex.replace(/\\(begin|end)\{(align|gather)\*\}/g, "\\$1{$2ed}");
    const displayMode = display || DISPLAY_ONLY.test(tex);
    return katex.renderToString(tex, { displayMode, macros: { ...MACROS }, strict: "ignore", maxSize: 20 });
  }

  function render(element) {
    if (element.matches(".math-done, .math-failed")) return;
    try {
      // The content security policy refuses style attributes, but lets a script set the same styles.
      const html = toHtml(element.textContent, element.matches(".math-display"));
      element.innerHTML = html.replaceAll(' style="', ' data-style="');
      for (const node of element.querySelectorAll("[data-style]")) node.style.cssText = node.dataset.style;
      element.classList.add("math-done");
    } catch (error) {
      element.classList.add("math-failed");
      element.title = error.rawMessage ?? error.message;
    }
  }

  async function renderAll(elements) {
    if (!elements.length) return;
    if (!window.katex) await loadKatex();
    elements.forEach(render);
    await document.fonts.ready;
    const tooWide = elements.filter((element) => {
      if (element.matches(".math-display")) return element.scrollWidth > element.clientWidth;
      return element.offsetWidth > element.closest(".markup")?.clientWidth;
    });
    for (const element of tooWide) {
      element.classList.add("math-wide");
      element.tabIndex = 0;
    }
  }

  const nearScreen = new IntersectionObserver(
    (entries) => {
      const elements = entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target);
      for (const element of elements) nearScreen.unobserve(element);
      renderAll(elements);
    },
    { rootMargin: "1200px" },
  );

  kace.renderMath = renderAll;
  kace.typeset = (root) => {
    const waiting = kace.within(root, ".math:not(.math-done, .math-failed)");
    for (const element of waiting.slice(SHORT_PAGE)) nearScreen.observe(element);
    return renderAll(waiting.slice(0, SHORT_PAGE));
  };

  document.addEventListener("htmx:load", ({ target }) => kace.typeset(target));
  document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
    if (target instanceof Element) nearScreen.unobserve(target);
  });
})();
