// Sends the problem and shows each part of the result as it comes. Closing the request stops the solve.
(() => {
  const [form, steps, solve, stop, status] = ["ask", "steps", "solve", "stop", "status"].map((id) => document.getElementById(id));
  if (!solve) return;
  let running;

  function show(name, html) {
    const id = `step-${name}`;
    const part = document.getElementById(id) ?? steps.appendChild(Object.assign(document.createElement("div"), { id }));
    htmx.swap(part, html, { swapStyle: "innerHTML" });
  }

  function setRunning(controller, words) {
    running = controller;
    solve.disabled = Boolean(controller);
    stop.hidden = !controller;
    steps.ariaBusy = Boolean(controller);
    status.textContent = words;
  }

  async function follow(signal) {
    const response = await fetch(form.action, { method: "POST", body: new FormData(form), signal, headers: { "HX-Request": "true" } });
    if (response.headers.has("HX-Redirect")) throw new Error("You are logged out. Copy the problem, then reload.");
    if (!response.ok) throw new Error(await response.text());
    steps.replaceChildren();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      const lines = (unfinished + chunk.value).split("\n");
      unfinished = lines.pop();
      for (const line of lines) for (const [name, html] of Object.entries(JSON.parse(line))) show(name, html);
    }
    const outcome = document.getElementById("step-outcome");
    if (!outcome) throw new Error("The connection closed before the answer arrived. Try again.");
    outcome.scrollIntoView({ block: "nearest" });
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (running) return;
    setRunning(new AbortController(), "Solving…");
    try {
      await follow(running.signal);
      setRunning(null, "Done.");
    } catch (error) {
      const lost = error instanceof TypeError;
      if (error.name !== "AbortError") kace.toast(lost ? "Cannot reach the server. Is it still running?" : error.message, "danger");
      setRunning(null, "Stopped.");
    }
  });
  const source = document.getElementById("show-source");
  document.addEventListener("keydown", (event) => event.key === "v" && kace.isShortcut(event) && source.click());
  stop.addEventListener("click", () => running?.abort());
  form.elements.problem.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
})();
