// Curves on one pair of axes.

import { figure } from "./format.js";
import { html, useEffect, useRef, useState } from "./view.js";

const COLOURS = ["#3b82f6", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#dc2626", "#8b5cf6"];
const DASHES = [[], [8, 4], [2, 3]]; // so that curves differ without their colours too
const HEIGHT = 300;

function settings(curves, label, width) {
  const values = curves.flatMap((curve) => curve.y).filter((value) => value != null);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const axis = { stroke: "#7c8aa0", grid: { stroke: "#7c8aa033", width: 1 }, ticks: { show: false } };
  const line = ({ name, x }, at) => ({
    label: name,
    stroke: COLOURS[at % COLOURS.length],
    dash: DASHES[at % DASHES.length],
    width: 2,
    spanGaps: true,
    points: { show: x.length < 30 },
    value: (_, value) => (value == null ? "" : figure(value)),
  });
  return {
    width,
    height: HEIGHT,
    scales: { x: { time: false }, y: { distr: least > 0 && most > 100 * least && most < 1e20 * least ? 3 : 1 } },
    axes: [
      { ...axis, label: "epoch", incrs: [1, 2, 5].flatMap((step) => [1, 10, 100, 1e3, 1e4, 1e5, 1e6].map((size) => step * size)).sort((one, other) => one - other) },
      { ...axis, label, size: 64, values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : figure(tick, 3))) },
    ],
    series: [{ label: "epoch" }, ...curves.map(line)],
  };
}

/** A curve has a `name`, and its points in `x` and `y`. */
export function Chart({ curves, label }) {
  const holder = useRef();
  const [uPlot, setLibrary] = useState();
  useEffect(() => void import("./vendor/uplot.js").then((module) => setLibrary(() => module.default)), []);
  useEffect(() => {
    if (!uPlot || !curves.length) return;
    const chart = new uPlot(settings(curves, label, holder.current.clientWidth), uPlot.join(curves.map(({ x, y }) => [x, y])), holder.current);
    const observer = new ResizeObserver(() => holder.current && chart.setSize({ width: holder.current.clientWidth, height: HEIGHT }));
    observer.observe(holder.current);
    return () => (observer.disconnect(), chart.destroy());
  }, [uPlot, curves, label]);
  return html`<div class="chart" ref=${holder} role="img" aria-label="The ${label} by epoch of ${curves.map((curve) => curve.name).join(", ")}" />`;
}
