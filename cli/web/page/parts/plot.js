// The canvas of a chart, which uPlot draws.

import { brief, extent, numberFormat } from "page/format.js";
import { resolved, textWidth } from "page/theme.js";
import Plot from "uplot";

const height = 280;
const labelFont = "11px";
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

function axesOf({ series, xLabel, yLabel, isLog, zoom }, restored) {
  const axis = (label, numbersOf) => ({
    label: label || undefined,
    labelSize: 18,
    labelFont: "12px system-ui",
    font: `${labelFont} system-ui`,
    stroke: resolved("var(--muted)"),
    grid: { stroke: resolved("var(--line)"), width: 1 },
    ticks: { show: false },
    gap: 8,
    values: (_, ticks) => numbersOf(ticks).map(numberFormat(numbersOf(ticks), 3)),
  });
  const isCounting = series.every(({ x }) => x.every(Number.isInteger));
  const [low, high] = extent(series.flatMap(({ y }) => y).filter(Number.isFinite));
  return [
    {
      ...axis(xLabel, (ticks) => ticks),
      size: 28,
      space: (_plot, _axis, _low, last) => 40 + textWidth(brief(last), labelFont),
      ...(isCounting && { incrs: wholeSteps }),
    },
    {
      ...axis(yLabel, (ticks) => ticks.map(restored)),
      size: (_, labels) =>
        14 + Math.max(30, ...(labels ?? []).map((text) => textWidth(text, labelFont))),
      ...(isLog && !zoom && high / low > 100 && { incrs: wholeSteps }),
      ...(isLog &&
        !zoom &&
        high / low > 1e6 && { values: (_, ticks) => ticks.map((power) => `1e${power}`) }),
    },
  ];
}

function optionsOf({ colour, dash, line, width = 1.75, x, group }) {
  const stroke = resolved(colour);
  return {
    stroke,
    width,
    dash: dash.map((length) => length * devicePixelRatio),
    ...(line === false && { paths: () => null }),
    ...(line === "stairs" && { paths: Plot.paths.stepped({ align: 1 }) }),
    points: {
      show: line === false || x.length <= (group || line ? 1 : 20),
      size: 4 + width,
      fill: stroke,
    },
  };
}

/**
 * Draws into the element, and gives a function that removes the drawing. `onPoint` is given
 * [index of a series, x, y] or null, and `onZoom` a [low, high] for `zoom`.
 */
export function plot(element, chart) {
  const { series, isLog, zoom, onPoint, onZoom } = chart;
  const restored = (y) => (isLog ? 10 ** y : y);
  const data = aligned(series, isLog ? Math.log10 : (y) => y);
  let focused = null;
  function report({ cursor }) {
    const index = focused && cursor.idxs[focused];
    const y = focused && data[focused][index];
    onPoint(Number.isFinite(y) ? [focused - 1, data[0][index], restored(y)] : null);
  }
  const hooks = {
    setCursor: [report],
    setSeries: [
      (drawn, index) => {
        focused = index;
        report(drawn);
      },
    ],
    setSelect: [
      ({ select: { left, width }, posToVal }) =>
        width > 0 && onZoom([left, left + width].map((at) => posToVal(at, "x"))),
    ],
  };
  const range = (_, low, high) => zoom ?? (low < high ? [low, high] : [low - 1, low + 1]);
  const options = {
    width: element.clientWidth,
    height,
    padding: [10, 12 + textWidth(brief(data[0].at(-1)), labelFont) / 2, 0, 0],
    legend: { show: false },
    focus: { alpha: 0.35 },
    cursor: {
      y: false,
      focus: { prox: 24 },
      hover: { skip: [undefined, null] },
      drag: { setScale: false, dist: 4 },
    },
    scales: { x: { time: false, range } },
    axes: axesOf(chart, restored),
    series: [{}, ...series.map(optionsOf)],
    hooks,
  };
  const drawn = new Plot(options, data, element);
  const resizing = new ResizeObserver(() => drawn.setSize({ width: element.clientWidth, height }));
  resizing.observe(element);
  return () => {
    resizing.disconnect();
    drawn.destroy();
  };
}
