import { brief, extent, seriesColour } from "page/format.js";
import { html } from "page/html.js";
import { go } from "page/route.js";
import { resolved } from "page/theme.js";
import { useEffect, useRef, useState } from "preact/hooks";
import Plot from "uplot";

const height = 240;
const wholeSteps = [...Array(16).keys()].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));

/** Widens each break to the series' own next points, past the places that only other series have. */
function withWholeGaps(column) {
  for (let i = 1; i < column.length; ++i)
    if (column[i] === undefined && column[i - 1] === null) column[i] = null;
  for (let i = column.length - 2; i >= 0; --i)
    if (column[i] === undefined && column[i + 1] === null) column[i] = null;
  return column;
}

/** One sorted x axis for all series. An x that repeats in a series gets a place each time. */
function aligned(series, transform) {
  const groups = series.map(({ x, y }) => Map.groupBy(y, (_, i) => x[i]));
  const places = [...new Set(series.flatMap(({ x }) => x))]
    .filter(Number.isFinite)
    .sort((a, b) => a - b)
    .flatMap((x) => {
      const repeats = Math.max(...groups.map((group) => group.get(x)?.length ?? 0));
      return Array.from({ length: repeats }, (_, repeat) => [x, repeat]);
    });
  // A line passes over what is undefined, and breaks at null.
  const shown = (y) => (y === undefined ? y : Number.isFinite(y) ? transform(y) : null);
  const column = (group) =>
    withWholeGaps(places.map(([x, repeat]) => shown(group.get(x)?.[repeat])));
  return [places.map(([x]) => x), ...groups.map(column)];
}

function plotOptions({ series, xLabel, yLabel, isLog, onPoint }) {
  const [muted, line] = [resolved("var(--muted)"), resolved("var(--line)")];
  const axis = (label, text) => ({
    label: label || undefined,
    labelSize: 18,
    labelFont: "12px system-ui",
    font: "11px system-ui",
    stroke: muted,
    grid: { stroke: line, width: 1 },
    ticks: { show: false },
    gap: 8,
    values: (_, ticks) => ticks.map(text),
  });
  const restored = (y) => (isLog ? 10 ** y : y);
  const isCounting = series.every(({ x }) => x.every(Number.isInteger));
  let focused = null;
  function report(plot) {
    const index = focused && plot.cursor.idxs[focused];
    const y = focused && plot.data[focused][index];
    onPoint(Number.isFinite(y) ? [focused - 1, plot.data[0][index], restored(y)] : null);
  }
  return {
    height,
    legend: { show: false },
    focus: { alpha: 0.35 },
    cursor: { y: false, focus: { prox: 24 }, hover: { skip: [undefined, null] } },
    scales: {
      x: { time: false, range: (_, low, high) => (low < high ? [low, high] : [low - 1, low + 1]) },
    },
    axes: [
      { ...axis(xLabel, (x) => brief(x, 6)), size: 28, ...(isCounting && { incrs: wholeSteps }) },
      { ...axis(yLabel, (y) => brief(restored(y), isLog ? 2 : 4)), size: 58 },
    ],
    series: [
      {},
      ...series.map((each, index) => {
        const stroke = resolved(each.colour ?? seriesColour(index));
        const isScatter = each.line === false;
        return {
          stroke,
          width: each.width ?? 1.75,
          ...(isScatter && { paths: () => null }),
          ...(each.line === "stairs" && { paths: Plot.paths.stepped({ align: 1 }) }),
          points: {
            show: isScatter || each.x.length <= (each.width ? 1 : 20),
            size: 6,
            fill: stroke,
          },
        };
      }),
    ],
    hooks: {
      setCursor: [report],
      setSeries: [
        (plot, index) => {
          focused = index;
          report(plot);
        },
      ],
    },
  };
}

/**
 * Each series is {label, x, y}, and may have a `colour`, a `width`, a `link(x, y)`, and a `line` that
 * is false or "stairs". Dragging zooms. `legend` replaces the one made from the series.
 */
export function Chart({ title, series, xLabel, yLabel, legend }) {
  const holder = useRef();
  const zoom = useRef();
  const [point, setPoint] = useState(null);
  const [scale, setScale] = useState();
  const [low, high] = extent(series.flatMap(({ y }) => y).filter(Number.isFinite));
  const mayBeLog = low > 0 && high > low;
  const isLog = mayBeLog && (scale ? scale === "log" : high / low > 1e4);

  useEffect(() => {
    const element = holder.current;
    let plot;
    function draw() {
      plot?.destroy();
      const options = plotOptions({ series, xLabel, yLabel, isLog, onPoint: setPoint });
      const data = aligned(series, isLog ? Math.log10 : (y) => y);
      // Kept, so that new points do not undo it.
      options.hooks.setScale = [
        ({ scales: { x } }) => {
          const isZoomed = x.min > data[0][0] || x.max < data[0].at(-1);
          zoom.current = isZoomed ? { min: x.min, max: x.max } : undefined;
        },
      ];
      plot = new Plot({ ...options, width: element.clientWidth }, data, element);
      if (zoom.current) plot.setScale("x", zoom.current);
    }
    const resizing = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height }));
    draw();
    resizing.observe(element);
    addEventListener("themechange", draw);
    return () => {
      removeEventListener("themechange", draw);
      resizing.disconnect();
      plot.destroy();
    };
  }, [JSON.stringify(series), isLog]);

  const pointed = point && series[point[0]];
  const entries = legend ?? (series.length > 1 ? series : []);
  return html`<figure class="chart">
    <figcaption>
      <strong>${title}</strong>
      <output>${pointed && `${pointed.label}: ${brief(point[2])} at ${brief(point[1])}`}</output>
      ${
        mayBeLog &&
        html`<button type="button" class="small" aria-pressed=${isLog} onClick=${() => setScale(isLog ? "linear" : "log")}>log</button>`
      }
    </figcaption>
    <div
      ref=${holder}
      role="img"
      aria-label=${`${title ?? "A chart"}, from ${brief(low)} to ${brief(high)}`}
      onClick=${() => pointed?.link && go(pointed.link(point[1], point[2]))}
    />
    <${Legend} of=${entries} />
  </figure>`;
}

export const Legend = ({ of }) =>
  html`<ul class="legend">
    ${of.map(
      ({ label, colour }, index) =>
        html`<li><i style=${{ background: colour ?? seriesColour(index) }} />${label}</li>`,
    )}
  </ul>`;
