// Other pages typeset a formula as it nears the screen. Printing needs them all typeset first.
(() => {
  const AT_A_TIME = 200;

  async function typesetAll() {
    const formulas = [...document.querySelectorAll(".math")];
    for (let start = 0; start < formulas.length; start += AT_A_TIME) {
      await kace.renderMath(formulas.slice(start, start + AT_A_TIME));
      await new Promise((resolve) => setTimeout(resolve));
    }
  }

  const ready = typesetAll();
  document.getElementById("print").addEventListener("click", () => ready.then(() => print()));
})();
