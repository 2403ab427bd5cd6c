// The tables and charts of <flowrun/report.hpp>.

import { extent, numberFormat, whole } from "page/format.js";
import { html } from "page/html.js";
import { Cut, Meter, Note, Table, wholeArtifact } from "page/parts/basics.js";
import { Chart } from "page/parts/chart.js";

const mostRows = 1000;
const mostClasses = 100;

const Rest = (cut) => html`<${Cut} ...${cut}>${wholeArtifact}<//>`;

export function DataTable({ columns, rows }) {
  const column = (heading, i) => [
    heading,
    (row) => (typeof row[i] === "number" ? row[i] : String(row[i])),
    rows.some((row) => typeof row[i] === "number") ? "number" : "text",
  ];
  if (rows.length === 0)
    return html`<table><thead><tr>${columns.map((name) => html`<th>${name}</th>`)}</tr></thead></table><${Note}>It has no rows.<//>`;
  return html`<${Table} rows=${rows.slice(0, mostRows)} columns=${columns.map(column)} />
    <${Rest} shown=${mostRows} total=${rows.length} noun="row" />`;
}

/** The first rows of a data frame, as python/flowrun/values/frames.py stores them. */
export function Frame({ rows, width, columns }) {
  const shown = (columns[0]?.cells ?? []).map((_, i) => columns.map(({ cells }) => cells[i]));
  const headings = columns.map(({ name, type }) => html`<strong>${name}</strong><br />${type}`);
  return html`<${DataTable} columns=${headings} rows=${shown} />
    <${Rest} shown=${shown.length} total=${rows} noun="row" />
    <${Rest} shown=${columns.length} total=${width} noun="column" />`;
}

export function Bars({ labels, values, unit = "", colours = [] }) {
  const [low, high] = extent([0, unit === "%" ? 100 : 0, ...values.filter(Number.isFinite)]);
  const format = numberFormat(values, 4);
  const bar = (value, colour) =>
    html`<${Meter} share=${Math.abs(value) / Math.max(high, -low)} colour=${colour ?? (value < 0 && "var(--failed)")} />
      <span class="number">${Number.isFinite(value) ? format(value) + unit : (value ?? "NaN or infinite")}</span>`;
  return html`<div class="bars">
      ${labels.slice(0, mostRows).map((label, i) => html`<span>${label}</span>${bar(values[i], colours[i])}`)}
    </div>
    <${Rest} shown=${mostRows} total=${labels.length} noun="bar" />`;
}

export function LineChart({ series, x_label, y_label }) {
  const drawn = series.map(({ name, x, y, line }, index) => ({
    label: name || `series ${index + 1}`,
    x: x.length > 0 ? x : y.map((_, i) => i),
    y,
    line: line ? undefined : false,
  }));
  return html`<${Chart} series=${drawn} xLabel=${x_label} yLabel=${y_label} />`;
}

/** Each cell is shaded by its share of the samples of its row. */
export function ConfusionMatrix({ classes, counts }) {
  const shown = classes.slice(0, mostClasses);
  function row(actual, i) {
    const total = counts[i].reduce((sum, count) => sum + count, 0);
    const cell = (predicted, j) => html`<td
      class=${i === j ? "" : "mistake"}
      title="${actual} taken for ${predicted}: ${whole(counts[i][j])} of ${whole(total)}"
      style=${{ "--heat": `${60 * Math.sqrt(counts[i][j] / total) || 0}%` }}
    >${counts[i][j]}</td>`;
    return html`<tr><th scope="row">${actual}</th>${shown.map(cell)}</tr>`;
  }
  return html`<div class="scroll">
      <table class="heat confusion">
        <thead>
          <tr>
            <td class="muted">predicted →<br />actual ↓</td>
            ${shown.map((name) => html`<th scope="col"><span>${name}</span></th>`)}
          </tr>
        </thead>
        <tbody>${shown.map(row)}</tbody>
      </table>
    </div>
    <${Rest} shown=${mostClasses} total=${classes.length} noun="row" />`;
}
