import { useAnswer } from "page/data.js";
import { html } from "page/html.js";
import {
  Boundary,
  Card,
  Cut,
  Empty,
  Link,
  Loaded,
  Note,
  TaskLink,
  wholeArtifact,
} from "page/parts/basics.js";
import { Bars, ConfusionMatrix, DataTable, Frame, LineChart } from "page/parts/figures.js";
import { Box, Graph } from "page/parts/graph.js";
import { Markdown } from "page/parts/markdown.js";
import { Bitmap, Samples } from "page/parts/pictures.js";
import { Tensors } from "page/parts/tensors.js";
import { Folder, Tree } from "page/parts/tree.js";

function ModelGraph({ nodes }) {
  const graph = {
    nodes: nodes.map(({ name }) => ({ id: name })),
    frames: [],
    edges: nodes.flatMap(({ name, inputs }) => inputs.map((from) => ({ from, to: name }))),
  };
  function contentOf(id, box) {
    const { shape, operation } = nodes.find(({ name }) => name === id);
    return html`<title>${operation}</title><${Box} box=${box} title=${id} caption=${shape.join(" × ")} />`;
  }
  return html`<${Graph} graph=${graph} direction="TB" contentOf=${contentOf} />`;
}

/** By the "view" that api/artifacts.cpp gives. */
const views = {
  binary: () => html`<${Empty} title="A binary file">${wholeArtifact}<//>`,
  bitmap: (picture) =>
    html`<${Bitmap} picture=${picture} least=${512} caption=${picture.caption} />`,
  dataset: ({ samples, classes, tree }, place) =>
    html`<${Samples} samples=${samples} classes=${classes} /><h3>Fields</h3><${Tree} node=${tree} place=${place} />`,
  directory: ({ tree }, place) => html`<${Folder} node=${tree} place=${place} />`,
  frame: ({ head }) => html`<${Frame} ...${head} />`,
  image: ({ url, caption, preview }) =>
    html`<figure class="picture"><img src=${url} alt=${preview} /><figcaption>${caption}</figcaption></figure>`,
  model: ({ tensors, tree }) =>
    html`<${Tensors} tensors=${tensors} /><h3>Configuration</h3><${Tree} node=${tree} />`,
  "model-graph": ({ value }) => html`<${ModelGraph} ...${value} />`,
  pickle: ({ preview }) =>
    html`<pre class="log">${preview}</pre><${Note}>A pickled Python object. Only Python can open it.<//>`,
  "report-bar-chart": ({ value }) => html`<${Bars} ...${value} />`,
  "report-chart": ({ value }) => html`<${LineChart} ...${value} />`,
  "report-confusion-matrix": ({ value }) => html`<${ConfusionMatrix} ...${value} />`,
  "report-markdown": ({ value }) => html`<${Markdown} ...${value} />`,
  "report-table": ({ value }) => html`<${DataTable} ...${value} />`,
  tensors: ({ tensors }) => html`<${Tensors} tensors=${tensors} />`,
  text: ({ text, shown, total }) =>
    html`<pre class="log" tabindex="0">${text.split(/(?<=\n)/).map((line) => html`<div>${line}</div>`)}</pre><${Cut} shown=${shown} total=${total} noun="byte">${wholeArtifact}<//>`,
  "too-large": () => html`<${Empty} title="Too large to show here">${wholeArtifact}<//>`,
  value: ({ tree }, place) => html`<${Tree} node=${tree} place=${place} />`,
};

/** An artifact as what it is. `place` is the query that found it. */
export const Content = ({ artifact, place }) => views[artifact.view](artifact, place);

function Item({ item, state }) {
  return html`<div class="item ${item.type}">
    <h3><${Link} to=${item.address}>${item.name}<//></h3>
    <${Boundary}>
      <${Loaded} state=${state}>${(artifact) => html`<${Content} artifact=${artifact} place=${item} />`}<//>
    <//>
  </div>`;
}

const AskedItem = ({ item }) =>
  html`<${Item} item=${item} state=${useAnswer("artifact", { address: item.address })} />`;

/** What a task added to the report. In a report's file, each item comes with its content. */
export function ReportItems({ task, title }) {
  const items = task.artifacts.filter(({ type }) => type.startsWith("report-"));
  const itemOf = (item) =>
    item.content || item.error
      ? html`<${Item} item=${item} state=${{ data: item.content, error: item.error && { message: item.error } }} />`
      : html`<${AskedItem} key=${item.address} item=${item} />`;
  const heading = html`<${TaskLink} task=${task} />`;
  return (
    items.length > 0 &&
    html`<${Card} title=${title ?? heading}><div class="items">${items.map(itemOf)}</div><//>`
  );
}
