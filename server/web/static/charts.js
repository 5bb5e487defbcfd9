// Draws each canvas from the JSON that it carries, with Chart.js.

/**
 * @typedef {import("chart.js").ChartConfiguration<"scatter">} Configuration
 * @typedef {{value?: number, registers?: number, stack_bytes?: number, spill_store_bytes?: number}} Figures
 * @typedef {{regression: number, from: number, to: number}} Span
 * @typedef {{time: string, job: string, toolkit: string, driver: string, broken: string}} Entry
 * @typedef {{what: string, from: string, to: string}} Change
 * @typedef {{entry: Entry, figures: Figures & {broken?: string}, changed: Change[], level?: number}} Point
 * @typedef {{unit: string, noise?: number, points: Point[]}} Series
 * @typedef {{unit: string, sides: {label: string, values: number[]}[]}} Samples
 */

const MINUTE_MS = 60000;
const DAY_MS = 24 * 60 * MINUTE_MS;
// Below this width, style.css switches to its narrow layout.
const NARROW_WINDOW_PX = 736;
// A series with more points than this is drawn with smaller markers.
const MANY_POINTS = 120;

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {Point} point */
const timeOf = (point) => Date.parse(point.entry.time);

/**
 * @param {number} value
 * @param {string} unit
 */
function format(value, unit) {
  const rounded = (/** @type {number} */ number) => Number(number.toPrecision(4));
  if (unit !== "s" || value >= 1) return `${rounded(value)} ${unit}`;
  if (value >= 1e-3) return `${rounded(value * 1e3)} ms`;
  if (value >= 1e-6) return `${rounded(value * 1e6)} µs`;
  return `${rounded(value * 1e9)} ns`;
}

/**
 * Labels a tick with the date, minute or second: the coarsest unit that tells the ticks apart.
 * @param {number | string} time
 * @param {number} _index
 * @param {{value: number}[]} ticks
 */
function timeLabel(time, _index, ticks) {
  const step = ticks.length > 1 ? ticks[1].value - ticks[0].value : DAY_MS;
  const text = new Date(Number(time)).toISOString().replace("T", " ");
  if (step >= DAY_MS) return text.slice(0, 10); // 2026-03-04
  if (step >= MINUTE_MS) return text.slice(5, 16); // 03-04 17:20
  return text.slice(11, 19); // 17:20:05
}

/**
 * A plugin that draws a line where the toolkit or driver changed, a tick where anything else
 * changed, and a cross where the benchmark was broken.
 * @param {Point[]} points
 * @returns {import("chart.js").Plugin<"scatter">}
 */
function marks(points) {
  return {
    id: "marks",
    beforeDatasetsDraw({ ctx, chartArea, scales }) {
      // A label that would start left of this position would overlap the previous label.
      let nextLabelX = 0;
      ctx.save();
      ctx.font = "12px system-ui";
      for (const point of points) {
        const x = scales.x.getPixelForValue(timeOf(point));
        ctx.fillStyle = colour("bad");
        if (point.entry.broken || point.figures.broken) ctx.fillText("✕", x - 5, chartArea.top + 12);
        if (point.changed.length === 0) continue;
        const toolchainChanges = point.changed.filter(({ what }) => what === "toolkit" || what === "driver");
        ctx.strokeStyle = colour("warn");
        ctx.fillStyle = colour("warn");
        ctx.setLineDash(toolchainChanges.length > 0 ? [4, 3] : []);
        ctx.beginPath();
        ctx.moveTo(x, toolchainChanges.length > 0 ? chartArea.top : chartArea.bottom - 8);
        ctx.lineTo(x, chartArea.bottom);
        ctx.stroke();
        const label = toolchainChanges.map(({ what, to }) => `${what} ${to}`).join(", ");
        const width = ctx.measureText(label).width;
        const left = Math.max(0, Math.min(x - width / 2, chartArea.right - width));
        if (label === "" || left < nextLabelX) continue;
        ctx.fillText(label, left, chartArea.top - 6);
        nextLabelX = left + width + 8;
      }
      ctx.restore();
    },
  };
}

/**
 * A plugin that shades the time for which each regression lasted.
 * @param {Span[]} spans
 * @returns {import("chart.js").Plugin<"scatter">}
 */
function shading(spans) {
  return {
    id: "shading",
    beforeDraw({ ctx, chartArea, scales }) {
      ctx.save();
      ctx.font = "12px system-ui";
      for (const { regression, from, to } of spans) {
        const left = scales.x.getPixelForValue(Math.max(from, scales.x.min));
        const right = scales.x.getPixelForValue(Math.min(to, scales.x.max));
        if (right <= left) continue;
        ctx.fillStyle = colour("worse1");
        ctx.fillRect(left, chartArea.top, right - left, chartArea.height);
        const label = `regression ${regression}`;
        ctx.fillStyle = colour("bad");
        ctx.fillText(label, Math.min(left + 4, chartArea.right - ctx.measureText(label).width), chartArea.bottom - 12);
      }
      ctx.restore();
    },
  };
}

/**
 * @param {Point[]} points
 * @param {Configuration["data"]["datasets"]} datasets
 * @param {NonNullable<Configuration["options"]>["scales"]} scales
 * @param {(value: number, label: string) => string} describe
 * @returns {Configuration}
 */
function timeChart(points, datasets, scales, describe) {
  const first = timeOf(points[0]);
  const span = timeOf(points[points.length - 1]) - first;
  const margin = span / 40 || DAY_MS;
  return {
    type: "scatter",
    data: { datasets },
    plugins: [marks(points)],
    options: {
      layout: { padding: { top: 22 } },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: {
        ...scales,
        x: { min: first - margin, max: first + span + margin, ticks: { callback: timeLabel, maxTicksLimit: innerWidth < NARROW_WINDOW_PX ? 4 : 7, maxRotation: 0, includeBounds: false, autoSkipPadding: 20 } },
      },
      onClick(_, [element]) {
        const job = element ? points[element.index].entry.job : "0";
        // On a touch screen, a tap is the only way to see a point's values.
        if (job !== "0" && matchMedia("(hover: hover)").matches) location.href = `/jobs/${job}`;
      },
      plugins: {
        legend: { display: datasets.every(({ label }) => label), position: "bottom", labels: { usePointStyle: true } },
        tooltip: {
          filter: ({ dataset }) => Boolean(dataset.label),
          callbacks: {
            title: ([item]) => (item ? points[item.dataIndex].entry.time.slice(0, 16).replace("T", " ") + " UTC" : ""),
            label: ({ parsed, dataset }) => describe(parsed.y, dataset.label ?? ""),
            footer: ([item]) => (item ? points[item.dataIndex].changed.map(({ what, from, to }) => `${what} ${from} → ${to}`) : ""),
          },
        },
      },
    },
  };
}

/**
 * @param {Series} series
 * @returns {Configuration}
 */
function valueChart({ points, unit, noise = 0 }) {
  /** @param {number} factor */
  const bandEdge = (factor) => ({
    data: points.map((point) => ({ x: timeOf(point), y: (point.level ?? NaN) * factor })),
    showLine: true, stepped: true, borderWidth: 0, pointRadius: 0, pointHoverRadius: 0, backgroundColor: colour("band"),
  });
  const values = points.flatMap(({ figures }) => figures.value ?? []);
  const datasets = [
    {
      label: "value",
      data: points.map((point) => ({ x: timeOf(point), y: point.figures.value ?? NaN })),
      showLine: true, borderWidth: 1, borderColor: colour("link"), backgroundColor: colour("link"), pointRadius: points.length > MANY_POINTS ? 1.5 : 3,
    },
    bandEdge(1 - 2 * noise),
    { ...bandEdge(1 + 2 * noise), fill: "-1" },
  ];
  // The axis spans at least 4% of the value, so that noise is not magnified into an apparent change.
  const y = {
    suggestedMin: Math.min(...values) * 0.98,
    suggestedMax: Math.max(...values) * 1.02,
    ticks: { maxTicksLimit: 7, callback: (/** @type {number | string} */ value) => format(Number(value), unit) },
  };
  return timeChart(points, datasets, { y }, (value) => format(value, unit));
}

/**
 * @param {Series} series
 * @returns {Configuration}
 */
function resourceChart({ points }) {
  /** @type {[keyof Figures, string, string, import("chart.js").PointStyle][]} */
  const kinds = [["registers", "registers", "link", "circle"], ["stack_bytes", "stack (B)", "warn", "rect"], ["spill_store_bytes", "spills (B)", "bad", "triangle"]];
  const datasets = kinds
    .filter(([key]) => points.some(({ figures }) => figures[key]))
    .map(([key, label, tone, pointStyle]) => ({
      label, pointStyle,
      data: points.map((point) => ({ x: timeOf(point), y: point.figures[key] ?? NaN })),
      yAxisID: key === "registers" ? "y" : "bytes",
      showLine: true, stepped: true, borderWidth: 1.5, borderColor: colour(tone), backgroundColor: colour(tone), pointRadius: points.length > MANY_POINTS ? 1 : 3,
    }));
  const axis = { beginAtZero: true, grace: "10%", ticks: { maxTicksLimit: 5, precision: 0 } };
  return timeChart(points, datasets, { y: axis, bytes: { ...axis, display: "auto", position: "right", grid: { display: false } } }, (value, label) => `${label}: ${value}`);
}

/**
 * @param {Samples} samples
 * @returns {Configuration}
 */
function sampleChart({ sides, unit }) {
  const all = sides.flatMap(({ values }) => values);
  return {
    type: "scatter",
    data: {
      datasets: sides.map(({ label, values }, side) => ({
        label,
        // Each side has a row, in which its samples are spread vertically so that they do not overlap.
        data: values.map((x, i) => ({ x, y: side + 0.5 * ((i + 0.5) / values.length - 0.5) })),
        pointStyle: side === 0 ? "circle" : "triangle", pointRadius: 5, backgroundColor: colour(side === 0 ? "link" : "warn"),
      })),
    },
    options: {
      scales: {
        x: { suggestedMin: Math.min(...all) * 0.99, suggestedMax: Math.max(...all) * 1.01, ticks: { maxTicksLimit: 7, maxRotation: 0, callback: (value) => format(Number(value), unit) } },
        y: { display: false, reverse: true, min: -0.5, max: sides.length - 0.5 },
      },
      plugins: {
        legend: { position: "bottom", labels: { usePointStyle: true } },
        tooltip: { callbacks: { label: ({ parsed, dataset }) => `${dataset.label}: ${format(parsed.x, unit)}` } },
      },
    },
  };
}

/** @type {Record<string, (data: any) => Configuration>} */
const CHART_KINDS = { value: valueChart, resources: resourceChart, samples: sampleChart };

export function drawCharts() {
  for (const canvas of document.querySelectorAll("canvas")) {
    const data = JSON.parse(canvas.dataset.json ?? "");
    const configure = CHART_KINDS[canvas.dataset.chart ?? ""];
    Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: colour("quiet"), borderColor: colour("line") });
    Chart.getChart(canvas)?.destroy();
    const configuration = configure(data);
    configuration.plugins?.push(shading(JSON.parse(canvas.dataset.spans ?? "[]")));
    new Chart(canvas, configuration);
  }
}
