// Along an axis, a value has a position: itself, its logarithm, or the number of its choice. A
// position has a share of the axis, from 0 at the bottom to 1. Links hold positions, since shares
// change as a study goes on.

import { brief, extent, numberFormat } from "page/format.js";
import { html } from "page/html.js";
import { Cut } from "page/parts/basics.js";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const [height, top, bottom, side, leastSpacing] = [330, 40, 48, 84, 90];
const mostLines = 500;
const yOf = (share) => top + (1 - share) * (height - top - bottom);
/** The share for a trial that never asked for that hyperparameter. */
const unset = -0.12;
/** The shares between which a range may lie. */
const [lowest, highest] = [-0.18, 1.06];
const keyMoves = { ArrowUp: 0.05, ArrowDown: -0.05, PageUp: 0.25, PageDown: -0.25 };

/** Gives the positions of the ends, `positionOf(value)`, and the values to label. */
function scaleOf({ log, is_choice }, values) {
  if (is_choice) {
    const marks = [...new Set(values)].sort((a, b) => (a > b ? 1 : -1));
    return {
      low: -0.5,
      high: marks.length - 0.5,
      positionOf: (value) => marks.indexOf(value),
      marks,
    };
  }
  const [positionOf, valueAt] = log ? [Math.log10, (power) => 10 ** power] : [Number, Number];
  const [low, high] = extent(values.length > 0 ? values.map(positionOf) : [0]);
  if (low === high) return { low: low - 1, high: high + 1, positionOf, marks: values.slice(0, 1) };
  const rounded = (value) => (values.every(Number.isInteger) ? Math.round(value) : value);
  const marks = [0, 0.25, 0.5, 0.75, 1].map((share) =>
    rounded(valueAt(low + share * (high - low))),
  );
  return { low, high, positionOf, marks: [...new Set(marks)] };
}

/** An axis for each hyperparameter, and then one for each objective. */
export function axesOf(study) {
  const axes = study.axes.map((axis) => ({
    ...axis,
    read: ({ parameters }) => parameters[axis.name],
  }));
  for (const [i, { name }] of study.objectives.entries()) {
    const read = ({ scores }) => scores[i] ?? undefined;
    const [low, high] = extent(study.trials.map(read).filter(Number.isFinite));
    axes.push({ name, log: low > 0 && high / low > 1e4, read });
  }
  return axes.map((axis) => {
    const values = study.trials.map(axis.read).filter((value) => value !== undefined);
    const { low, high, positionOf, marks } = scaleOf(axis, values);
    const shareAt = (position) => (position - low) / (high - low);
    const place = (value) => (value === undefined ? unset : shareAt(positionOf(value)));
    const format = numberFormat(marks, 3);
    const ticks = marks.map((mark) => [place(mark), format(mark)]);
    if (values.length < study.trials.length) ticks.push([unset, "none"]);
    return {
      name: axis.name,
      ticks,
      shareAt,
      positionAt: (share) => Number((low + share * (high - low)).toPrecision(10)),
      shareOf: (trial) => place(axis.read(trial)),
    };
  });
}

/** An axis may have a `range`: the [low, high] shares that a trial must lie within. */
export const isWithin = (trial, axes) =>
  axes.every(
    ({ range, shareOf }) => !range || (shareOf(trial) >= range[0] && shareOf(trial) <= range[1]),
  );

const bounded = (shares) =>
  shares.map((share) => Math.min(highest, Math.max(lowest, share))).sort((a, b) => a - b);

/** One end of an axis's range, for the keyboard. */
function Handle({ axis: { name, range, ticks }, end, onRange }) {
  const shares = range ?? [Math.min(0, ...ticks.map(([share]) => share)) - 0.01, 1.01];
  function onKeyDown(event) {
    const by = keyMoves[event.key];
    if (!by && !["Escape", "Delete", "Backspace"].includes(event.key)) return;
    event.preventDefault();
    onRange(by && bounded(shares.with(end, shares[end] + by)));
  }
  return html`<rect class="handle" role="slider" tabindex="0" aria-orientation="vertical"
    aria-label="${end === 0 ? "Lowest" : "Highest"} ${name}" aria-valuenow=${Math.round(100 * shares[end])}
    x="-9" width="18" y=${yOf(shares[end]) - 3} height="6" rx="2" onKeyDown=${onKeyDown} />`;
}

/** `onDrag` is called while the pointer moves, and `onRange` once the range is chosen. */
function Axis({ axis, x, onDrag, onRange }) {
  const anchor = useRef(null);
  function shareUnder({ clientY, currentTarget }) {
    const box = currentTarget.getBoundingClientRect();
    return highest - ((clientY - box.top) / box.height) * (highest - lowest);
  }
  const rangeTo = (event) => bounded([anchor.current, shareUnder(event)]);
  const handlers = {
    onPointerDown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      anchor.current = shareUnder(event);
    },
    onPointerMove: (event) => anchor.current !== null && onDrag(rangeTo(event)),
    onPointerUp(event) {
      if (anchor.current === null) return;
      const range = rangeTo(event);
      anchor.current = null;
      onRange(range[1] - range[0] > 0.01 ? range : undefined);
    },
  };
  const span = ([low, high]) => ({ y: yOf(high), height: yOf(low) - yOf(high) });
  return html`<g class="axis" transform="translate(${x} 0)">
    <text class="name" y="14">${axis.name}</text>
    <line y1=${yOf(1)} y2=${yOf(0)} />
    ${axis.ticks.map(([share, text]) => html`<text x="8" y=${yOf(share) + 4}>${text}</text>`)}
    ${axis.range && html`<rect class="range" x="-6" width="12" ...${span(bounded(axis.range))} />`}
    ${[1, 0].map((end) => html`<${Handle} axis=${axis} end=${end} onRange=${onRange} />`)}
    <rect class="grip" x="-20" width="40" ...${span([lowest, highest])} ...${handlers} />
  </g>`;
}

function useWidth(element) {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const resizing = new ResizeObserver(() => setWidth(element.current.clientWidth));
    resizing.observe(element.current);
    return () => resizing.disconnect();
  }, []);
  return width;
}

/**
 * A line for each trial, stronger the better it did. `trials` has the best first. `onRange` is given
 * an axis and its new range only when a drag ends, so that the page stays still under the pointer.
 */
export function ParallelCoordinates({ trials, axes: chosen, onRange }) {
  const holder = useRef();
  const [dragged, setDragged] = useState(null);
  const axes = chosen.map((axis) => (axis.name === dragged?.name ? dragged : axis));
  const gaps = Math.max(1, axes.length - 1);
  const width = Math.max(useWidth(holder), 2 * side + gaps * leastSpacing);
  const xOf = (i) => side + (i * (width - 2 * side)) / gaps;
  const stride = Math.ceil(trials.length / mostLines);
  const lines = trials.flatMap((trial, rank) => {
    if (rank % stride !== 0) return [];
    const points = axes.map((axis, i) => `${xOf(i)},${yOf(axis.shareOf(trial))}`).join(" ");
    const kind = isWithin(trial, axes) ? (trial.front ? "best" : trial.status) : "outside";
    return html`<polyline class=${kind} points=${points} style=${{ "--rank": rank / trials.length }}>
      <title>${trial.task}: ${trial.scores.map((score) => brief(score)).join(", ")}</title>
    </polyline>`;
  });
  function choose(axis, range) {
    setDragged(null);
    onRange(axis, range);
  }
  return html`<div class="scroll" ref=${holder}>
      <svg class="parallel" width=${width} height=${height} role="group" aria-label="Parallel coordinates">
        <g>${lines.reverse()}</g>
        ${axes.map(
          (axis, i) => html`<${Axis} axis=${axis} x=${xOf(i)}
            onDrag=${(range) => setDragged({ ...axis, range })} onRange=${(range) => choose(axis, range)} />`,
        )}
      </svg>
    </div>
    <${Cut} shown=${lines.length} total=${trials.length} noun="line">They are taken evenly from all ranks.<//>`;
}
