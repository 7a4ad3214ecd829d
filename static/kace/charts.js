// Charts of the learning curve and of accuracy against cost, with a 95% interval on each point.
(() => {
  const TONES = ["secondary", "teal", "purple", "orange", "blue", "pink", "green", "yellow"];
  const SHAPES = ["circle", "rectRot", "triangle", "rect", "rectRounded"];
  const percent = (share, places = 1) => `${(100 * share).toFixed(places)}%`;
  // While traces have failed there is no accuracy, and the interval is the range that it could have.
  const height = (point) => point.accuracy ?? point.interval[0];

  const intervals = {
    id: "intervals",
    beforeDatasetDraw({ ctx, data, scales }, { index, meta }) {
      const dataset = data.datasets[index];
      ctx.save();
      Object.assign(ctx, { strokeStyle: dataset.borderColor, lineWidth: 1.5, globalAlpha: 0.55 });
      meta.data.forEach(({ x }, place) => {
        const point = dataset.data[place];
        const ends = point.interval.map((end) => scales.y.getPixelForValue(end));
        ctx.beginPath();
        ctx.setLineDash(point.accuracy === null ? [4, 3] : []);
        ctx.moveTo(x, ends[0]);
        ctx.lineTo(x, ends[1]);
        for (const y of ends) {
          ctx.moveTo(x - 4, y);
          ctx.lineTo(x + 4, y);
        }
        ctx.stroke();
      });
      ctx.restore();
    },
  };

  const KINDS = {
    curve(points) {
      const [line, best] = [kace.color("--tblr-teal"), kace.color("--tblr-orange")];
      const dataset = {
        data: points.map((point) => ({ ...point, x: point.label, y: height(point) })),
        borderColor: line,
        pointBorderWidth: 0,
        pointRadius: points.map((point) => (point.best ? 7 : 4)),
        pointBackgroundColor: points.map((point) => (point.best ? best : line)),
      };
      return { type: "line", datasets: [dataset], x: { offset: true, grid: { display: false } } };
    },
    cost(points) {
      const [measure] = document.getElementById("chart-cost").selectedOptions;
      const datasets = points.map((point, place) => {
        const color = kace.color(`--tblr-${TONES[place % TONES.length]}`);
        return {
          label: point.label,
          data: [{ ...point, x: point[measure.value], y: height(point) }],
          borderColor: color,
          backgroundColor: color,
          pointStyle: SHAPES[place % SHAPES.length],
          pointRadius: 6,
          pointHoverRadius: 8,
        };
      });
      const x = { beginAtZero: true, grace: "8%", title: { display: true, text: measure.text } };
      return { type: "scatter", datasets, x };
    },
  };

  function draw(canvas) {
    Chart.getChart(canvas)?.destroy();
    const points = JSON.parse(canvas.dataset.points);
    const { type, datasets, x } = KINDS[canvas.dataset.chart](points);
    const ends = points.flatMap((point) => point.interval);
    const [color, grid] = [kace.color("--tblr-secondary"), { color: kace.color("--tblr-border-color") }];
    const label = ({ raw }) => {
      const span = raw.interval.map((end) => percent(end)).join(" to ");
      return raw.accuracy === null ? `${raw.label}: ${span}, as traces failed` : `${raw.label}: ${percent(raw.y)} (${span})`;
    };
    Object.assign(Chart.defaults, { color }).font.family = getComputedStyle(canvas).fontFamily;
    new Chart(canvas, {
      type,
      data: { datasets },
      plugins: [intervals],
      options: {
        animation: false,
        maintainAspectRatio: false,
        scales: {
          x: { grid, ...x, ticks: { maxRotation: 0, maxTicksLimit: 8 } },
          y: {
            grid,
            suggestedMin: Math.min(...ends),
            suggestedMax: Math.max(...ends),
            ticks: { maxTicksLimit: 7, callback: (share) => percent(share, 0) },
          },
        },
        plugins: {
          legend: { display: type === "scatter", position: "bottom", labels: { usePointStyle: true } },
          tooltip: { callbacks: { title: () => "", label } },
        },
      },
    });
  }

  const drawAll = (root) => root.querySelectorAll("canvas[data-chart]").forEach(draw);
  drawAll(document);
  document.addEventListener("htmx:load", ({ target }) => drawAll(target));
  document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
    if (target instanceof HTMLCanvasElement) Chart.getChart(target)?.destroy();
  });
  document.addEventListener("kace:theme", () => drawAll(document));
  document.addEventListener("change", ({ target }) => target.id === "chart-cost" && drawAll(document));
})();
