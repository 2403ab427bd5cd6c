import { brief, extent } from "page/format.js";
import { html } from "page/html.js";
import { useState } from "preact/hooks";

const [width, height, top, bottom, side] = [1200, 330, 34, 44, 70];
const mostLines = 500;
const yOf = (share) => top + (1 - share) * (height - top - bottom);
/** Below the axis, for a trial that never asked for that hyperparameter. */
const unset = -0.12;

/** Gives `shareOf(value)`, from 0 at the bottom to 1, and the ticks as [share, text]. */
function scaleOf({ log, is_choice }, values) {
  if (is_choice) {
    const choices = [...new Set(values)].sort((a, b) => (a > b ? 1 : -1));
    const shareOf = (value) => (choices.indexOf(value) + 0.5) / choices.length;
    return { shareOf, ticks: choices.map((choice) => [shareOf(choice), brief(choice)]) };
  }
  const [stretch, restore] = log ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = extent(values.map(stretch));
  if (!(low < high)) return { shareOf: () => 0.5, ticks: [[0.5, brief(values[0])]] };
  const shareOf = (value) => (stretch(value) - low) / (high - low);
  const rounded = (value) => (values.every(Number.isInteger) ? Math.round(value) : value);
  const marks = [0, 0.25, 0.5, 0.75, 1].map((share) =>
    rounded(restore(low + share * (high - low))),
  );
  return { shareOf, ticks: [...new Set(marks)].map((mark) => [shareOf(mark), brief(mark, 3)]) };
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
    const { shareOf, ticks } = scaleOf(
      axis,
      study.trials.map(axis.read).filter((value) => value !== undefined),
    );
    const place = (trial) => (axis.read(trial) === undefined ? unset : shareOf(axis.read(trial)));
    if (study.trials.some((trial) => place(trial) === unset)) ticks.push([unset, "none"]);
    return { name: axis.name, ticks, place };
  });
}

/** `ranges` maps some axes' positions to the [low, high] share that a trial must lie within. */
export const isWithin = (trial, axes, ranges) =>
  Object.entries(ranges).every(
    ([i, [low, high]]) => !axes[i] || (axes[i].place(trial) >= low && axes[i].place(trial) <= high),
  );

function Axis({ axis, x, range, onRange }) {
  const [anchor, setAnchor] = useState(null);
  function shareAt({ clientY, currentTarget }) {
    const box = currentTarget.getBoundingClientRect();
    return 1 - (clientY - box.top) / box.height;
  }
  const handlers = {
    onPointerDown(event) {
      event.currentTarget.setPointerCapture(event.pointerId);
      setAnchor(shareAt(event));
      onRange(undefined);
    },
    onPointerMove: (event) =>
      anchor !== null && onRange([anchor, shareAt(event)].sort((a, b) => a - b)),
    onPointerUp: () => setAnchor(null),
  };
  return html`<g class="axis" transform="translate(${x} 0)">
    <text class="name" y="16">${axis.name}</text>
    <line y1=${yOf(1)} y2=${yOf(0)} />
    ${axis.ticks.map(([share, text]) => html`<text x="8" y=${yOf(share) + 4}>${text}</text>`)}
    ${range && html`<rect class="range" x="-6" width="12" y=${yOf(range[1])} height=${yOf(range[0]) - yOf(range[1])} />`}
    <rect class="grip" x="-16" width="32" y=${yOf(1)} height=${yOf(0) - yOf(1)} ...${handlers} />
  </g>`;
}

/** A line for each trial, stronger the better it did. `trials` has the best first. */
export function ParallelCoordinates({ trials, axes, ranges, onRanges }) {
  const xOf = (i) => side + (i * (width - 2 * side)) / Math.max(1, axes.length - 1);
  const stride = Math.ceil(trials.length / mostLines);
  const lines = trials.flatMap((trial, rank) => {
    if (rank % stride !== 0) return [];
    const points = axes.map((axis, i) => `${xOf(i)},${yOf(axis.place(trial))}`).join(" ");
    const kind = isWithin(trial, axes, ranges) ? (trial.front ? "best" : trial.status) : "outside";
    return html`<polyline class=${kind} points=${points} style=${{ "--rank": rank / trials.length }}>
      <title>${trial.task}: ${trial.scores.map((score) => brief(score)).join(", ")}</title>
    </polyline>`;
  });
  function setRange(i, range) {
    const { [i]: _, ...others } = ranges;
    onRanges(range ? { ...others, [i]: range } : others);
  }
  return html`<div class="scroll">
    <svg class="parallel" viewBox="0 0 ${width} ${height}" role="img" aria-label="Parallel coordinates">
      <g>${lines.reverse()}</g>
      ${axes.map((axis, i) => html`<${Axis} axis=${axis} x=${xOf(i)} range=${ranges[i]} onRange=${(range) => setRange(i, range)} />`)}
    </svg>
  </div>`;
}
