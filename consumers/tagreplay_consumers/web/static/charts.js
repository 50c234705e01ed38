import { $, colour, duration, empty, score, style } from "./elements.js";

const HEIGHT = 250;
const DASH = [5, 4];
const charts = new Map();

// A chart is made anew when its lines or colours change. Otherwise it only gets the data.
function draw(box, x, lines, xOptions) {
  const old = charts.get(box);
  const key = JSON.stringify([x.length > 0, x.length > 1, box.clientWidth, lines.map((line) => line.series)]);
  const data = [x, ...lines.map((line) => line.values)];
  if (old?.key === key) return old.chart?.setData(data);
  old?.chart?.destroy();
  charts.set(box, { key });
  if (!x.length) return box.replaceChildren(empty("No post has been scored yet."));
  box.replaceChildren();
  const grid = { stroke: style("--line"), width: 1 };
  const axis = { stroke: style("--soft"), grid, ticks: grid };
  const shown = { value: (_, value) => (value == null ? "" : score(value)), points: { show: x.length < 2 } };
  const settings = {
    width: box.clientWidth,
    height: HEIGHT,
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
    cursor: { drag: { x: false } },
    scales: { x: xOptions.scale(x), y: { range: (_, low, high) => [0, (high || 1) * 1.08] } },
    axes: [{ ...axis, ...xOptions.axis }, { ...axis, size: 42 }],
    series: [{ label: xOptions.label }, ...lines.map((line) => ({ ...shown, ...line.series }))],
  };
  charts.set(box, { key, chart: new uPlot(settings, data, box) });
}

function line(label, place, dashed, values) {
  return { values, series: { label, stroke: colour(place), width: dashed ? 1.2 : 2.2, dash: dashed ? DASH : [] } };
}

export function drawCurves({ overview }) {
  const measure = $("measure").value;
  const scopes = $("scope").value === "both" ? ["cumulative", "windowed"] : [$("scope").value];
  const lines = Object.entries(overview.trends).flatMap(([label, trend], place) =>
    scopes.map((scope, n) => line(n ? `${label}, window` : label, place, n > 0, trend[scope][measure])),
  );
  const scale = (x) => (x.length > 1 ? {} : { range: (_, only) => [only - 3600, only + 3600] });
  draw($("curves"), overview.times, lines, { label: "UTC", scale });
  $("curves-note").textContent = overview.times.length ? `${scopes.length > 1 ? "Dashed: the" : "The"} window covers ${duration(overview.window_seconds)} of event time.` : "";
}

export function drawByK({ totals }) {
  const results = totals?.posts ? Object.entries(totals.recommenders) : [];
  const lines = results.flatMap(([label, result], place) =>
    ["recall", "precision"].map((name, n) =>
      line(`${label} ${n ? "P" : "R"}`, place, n > 0, Object.values(result.by_k).map((at) => at[name])),
    ),
  );
  const ks = results.length ? Object.keys(results[0][1].by_k).map(Number) : [];
  draw($("by-k"), ks, lines, { label: "k", scale: () => ({ time: false }), axis: { incrs: [1, 2], space: 24 } });
}
