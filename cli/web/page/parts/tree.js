import { counted, size } from "page/format.js";
import { html } from "page/html.js";
import { Cut, Link, More, Table, wholeArtifact } from "page/parts/basics.js";

/** A link to the artifact inside the one at `place`. */
function PartLink({ place: { address, input, parts }, node, children }) {
  const deeper = JSON.stringify([...JSON.parse(parts ?? "[]"), node.part]);
  return html`<${Link} to=${address} query=${{ input, parts: deeper }}>${children}<//>`;
}

const Leaf = ({ node: { kind, text } }) =>
  html`<span class="leaf-${kind}">${kind === "string" ? `"${text}"` : text}</span>`;

/** A value that the server has cut down: see value_tree.hpp. */
export function Tree({ node, place, name, depth = 0 }) {
  const key = name !== undefined && html`<span class="muted">${name}: </span>`;
  const line = (content) => html`<div class="tree">${key}${content}</div>`;
  if (node.part !== undefined)
    return line(html`<${PartLink} place=${place} node=${node}>${node.preview}<//>`);
  if (!node.children) return line(html`<${Leaf} node=${node} />`);
  if (node.length === 0) return line(node.is_object ? "{}" : "[]");

  const rest = html`<${More} count=${node.length - node.children.length} />`;
  if (!node.is_object && node.children.every(([, child]) => child.text?.length < 40)) {
    const leaves = node.children.map(
      ([, child], i) => html`${i > 0 && ", "}<${Leaf} node=${child} />`,
    );
    return line(html`[${leaves}${rest}]`);
  }
  return html`<details class="tree" open=${depth < 3}>
    <summary>${key}${counted(node.length, node.is_object ? "field" : "item")}</summary>
    ${node.children.map(([label, child]) => html`<${Tree} node=${child} place=${place} name=${label} depth=${depth + 1} />`)}
    ${rest}
  </details>`;
}

export function Folder({ node, place }) {
  const name = ([path, file]) =>
    file.part
      ? html`<${PartLink} place=${place} node=${file}>${path}<//>`
      : path + (file.kind === "string" ? ` → ${file.text}` : "/");
  return html`<${Table} rows=${node.children} columns=${[
    ["Name", name, "wide"],
    ["Size", ([, file]) => size(file.bytes), "number"],
  ]} />
    <${Cut} shown=${node.children.length} total=${node.length} noun="name">${wholeArtifact}<//>`;
}
