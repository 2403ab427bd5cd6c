import { taskLabel } from "page/format.js";
import { html } from "page/html.js";
import { Cut } from "page/parts/basics.js";
import { Chart } from "page/parts/chart.js";
import { Bars } from "page/parts/figures.js";
import { seriesColour, seriesDash, seriesStyle } from "page/theme.js";

/** A metric that each task has reported once, as after a single epoch, makes no curve. */
const SinglePoints = ({ title, series }) =>
  html`<figure class="chart single">
    <figcaption><strong>${title}</strong></figcaption>
    <${Bars}
      labels=${series.map(({ label }) => label)}
      values=${series.map(({ y }) => y[0])}
      colours=${series.map(({ colour }) => colour)}
    />
  </figure>`;

function styleOf(curve, curves) {
  if (curve.family === undefined) return seriesStyle(curves.indexOf(curve));
  const siblings = curves.filter(({ family }) => family === curve.family);
  return { colour: seriesColour(curve.family), dash: seriesDash(siblings.indexOf(curve)) };
}

/**
 * A chart for each metric of each step, with the curves of its tasks overlaid. Curves with the same
 * `family`, such as the number of their run, share a colour and differ in their dashes.
 */
export function Curves({ of, label = taskLabel }) {
  const charts = Map.groupBy(of, ({ step, metric }) => `${step} · ${metric}`);
  return html`<div class="charts">
    ${[...charts].map(([title, curves]) => {
      const series = curves.map((curve) => ({
        ...styleOf(curve, curves),
        label: label(curve),
        x: curve.x,
        y: curve.y,
      }));
      if (series.every(({ x }) => x.length === 1))
        return html`<${SinglePoints} key=${title} title=${title} series=${series} />`;
      const sum = (count) => curves.reduce((total, curve) => total + count(curve), 0);
      return html`<${Chart} key=${title} title=${title} series=${series} xLabel="step">
        <${Cut} shown=${sum(({ x }) => x.length)} total=${sum(({ points }) => points)} noun="point">Peaks and dips are kept.<//>
      <//>`;
    })}
  </div>`;
}
