// The Traffic page's charts: requests, exits, spend and latency over time.
(() => {
  const steps = JSON.parse(document.getElementById("traffic-steps").textContent);
  const number = (options) => new Intl.NumberFormat("en-US", options).format;
  const series = (label, variable, read) => {
    const color = kace.color(variable);
    return { label, data: steps.map(read), backgroundColor: color, borderColor: color, maxBarThickness: 40 };
  };
  const shareOf = (exit) => ({ exits }) => exits[exit] / Object.values(exits).reduce((sum, count) => sum + count) || null;

  const CHARTS = {
    requests: () => ({
      format: number(),
      y: { ticks: { precision: 0 } },
      datasets: [
        series("Answered", "--tblr-teal", (step) => step.requests - step.failed),
        series("Failed", "--kace-wrong", (step) => step.failed),
      ],
    }),
    // The late exits are at the bottom, so that their height is their share.
    exits: () => ({
      format: number({ style: "percent" }),
      y: { max: 1 },
      datasets: ["fallback", "HS", "MS", "ES"].map((exit) => series(exit, `--kace-${exit.toLowerCase()}`, shareOf(exit))),
    }),
    cost: () => ({
      format: number({ style: "currency", currency: "USD", maximumSignificantDigits: 3 }),
      datasets: [series("Dollars", "--tblr-teal", (step) => step.cost)],
    }),
    tokens: () => ({
      format: number({ notation: "compact" }),
      datasets: [series("Tokens", "--tblr-teal", (step) => step.tokens)],
    }),
    latency: () => ({
      type: "line",
      format: number({ style: "unit", unit: "second", unitDisplay: "narrow", maximumSignificantDigits: 3 }),
      datasets: [
        series("Median", "--tblr-teal", (step) => step.median_seconds),
        series("95th percentile", "--tblr-orange", (step) => step.p95_seconds),
      ],
    }),
  };

  function draw(canvas) {
    Chart.getChart(canvas)?.destroy();
    const { type = "bar", format, datasets, y = {} } = CHARTS[canvas.dataset.traffic]();
    const stacked = type === "bar";
    const grid = { color: kace.color("--tblr-border-color") };
    Object.assign(Chart.defaults, { color: kace.color("--tblr-secondary") }).font.family = getComputedStyle(canvas).fontFamily;
    new Chart(canvas, {
      type,
      data: { labels: steps.map((step) => step.start), datasets },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        scales: {
          x: { stacked, offset: true, grid: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: 8 } },
          y: { stacked, grid, beginAtZero: true, ...y, ticks: { maxTicksLimit: 6, callback: (value) => format(value), ...y.ticks } },
        },
        plugins: {
          legend: { position: "bottom", labels: { usePointStyle: true } },
          tooltip: { callbacks: { label: ({ dataset, raw }) => `${dataset.label}: ${format(raw ?? 0)}` } },
        },
      },
    });
  }

  const drawAll = () => document.querySelectorAll("canvas[data-traffic]").forEach(draw);
  drawAll();
  document.addEventListener("kace:theme", drawAll);
})();
