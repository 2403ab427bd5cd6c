import { brief, numberFormat, size, whole } from "page/format.js";
import { html } from "page/html.js";
import { Cut, Figures, Meter, Note, Table, wholeArtifact } from "page/parts/basics.js";

const shapeOf = ({ shape }) => shape.join(" × ") || "scalar";

function Histogram({ tensor: { histogram, min, max } }) {
  if (!histogram) return null;
  const tallest = Math.max(...histogram);
  const edge = (bin) => brief(min + ((max - min) * bin) / histogram.length, 3);
  return html`<span class="histogram" role="img" aria-label="Histogram">
    ${histogram.map(
      (count, bin) => html`<span
        title="${edge(bin)} to ${edge(bin + 1)}: ${whole(count)}"
        style=${{ height: count ? `max(1px, ${(100 * count) / tallest}%)` : 0 }}
      />`,
    )}
  </span>`;
}

function Corner({ tensor: { corner, min, max, count } }) {
  const shade = (value) => ({ "--heat": `${(45 * (value - min)) / (max - min) || 0}%` });
  const format = numberFormat(corner.flat(), 3);
  const cell = (value) => html`<td style=${shade(value)}>${format(value)}</td>`;
  return html`<h3>Values</h3>
    <div class="scroll">
      <table class="heat"><tbody>${corner.map((row) => html`<tr>${row.map(cell)}</tr>`)}</tbody></table>
    </div>
    <${Cut} shown=${corner.flat().length} total=${count} noun="value">${wholeArtifact}<//>`;
}

function OneTensor({ tensor }) {
  const format = numberFormat([tensor.min, tensor.mean, tensor.max]);
  return html`<${Figures} of=${[
    ["Shape", shapeOf(tensor)],
    ["Type", tensor.dtype],
    ["Minimum", format(tensor.min)],
    ["Maximum", format(tensor.max)],
    ["Mean", format(tensor.mean)],
    ["Deviation", brief(tensor.deviation)],
    ["NaN or infinite", tensor.not_finite > 0 && whole(tensor.not_finite)],
  ]} />
    ${
      tensor.histogram &&
      html`<div class="distribution">
      <${Histogram} tensor=${tensor} /><span>${format(tensor.min)}</span><span>${format(tensor.max)}</span>
    </div>`
    }
    ${tensor.count > 0 && html`<${Corner} tensor=${tensor} />`}`;
}

function ManyTensors({ tensors: { list, count } }) {
  const layerOf = ({ name }) => name.slice(0, Math.max(0, name.lastIndexOf(".")));
  const startsLayer = (tensor, i) => i === 0 || layerOf(list[i - 1]) !== layerOf(tensor);
  const layers = new Set(list.map(layerOf).filter(Boolean));
  return html`<${Figures} of=${[
    ["Values", whole(count)],
    ["Layers", layers.size > 0 && whole(layers.size)],
    ["Tensors", whole(list.length)],
    ["Size", size(list.reduce((sum, { bytes }) => sum + bytes, 0))],
  ]} />
    <${Table} rows=${list} columns=${[
      ["Layer", (tensor, i) => startsLayer(tensor, i) && layerOf(tensor), "strong"],
      ["Tensor", ({ name }) => name.slice(name.lastIndexOf(".") + 1)],
      ["Shape", shapeOf, "code"],
      ["Type", ({ dtype }) => dtype, "code"],
      ["Values", (tensor) => whole(tensor.count), "number"],
      ["Share", (tensor) => html`<${Meter} share=${tensor.count / count} />`, "wide minor"],
      ["Mean", ({ mean }) => brief(mean, 3), "number"],
      ["Deviation", ({ deviation }) => brief(deviation, 3), "number"],
      ["NaN or infinite", ({ not_finite }) => not_finite > 0 && whole(not_finite), "number error"],
      ["Distribution", (tensor) => html`<${Histogram} tensor=${tensor} />`],
    ]} />`;
}

export function Tensors({ tensors }) {
  const { list, total } = tensors;
  return html`${list.length === 1 ? html`<${OneTensor} tensor=${list[0]} />` : html`<${ManyTensors} tensors=${tensors} />`}
    ${list.some(({ examined, count }) => examined < count) && html`<${Note}>The statistics of large tensors are from a sample.<//>`}
    <${Cut} shown=${list.length} total=${total} noun="tensor">${wholeArtifact}<//>`;
}
