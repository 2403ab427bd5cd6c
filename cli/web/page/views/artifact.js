import { downloadUrl, useAnswer } from "page/data.js";
import { size } from "page/format.js";
import { html } from "page/html.js";
import { Boundary, Card, Facts, LoadedView, TaskLink } from "page/parts/basics.js";
import { Content } from "page/parts/content.js";
import { Lineage } from "page/parts/lineage.js";

/** Their own size leaves out the artifacts that they hold. */
const madeOfParts = ["dataset", "directory", "image", "model", "pickle"];

const shellQuoted = (word) =>
  /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export function ArtifactView({ route: { address, parts, query } }) {
  const place = { address, input: query.input, parts: query.parts };
  const name = parts.slice(3).join("/");
  const hasAddress = !query.input && !query.parts;
  return html`<${LoadedView} state=${useAnswer("artifact", place)}>${(artifact) => html`
    <div class="heading">
      <h1>${hasAddress ? name : artifact.preview}</h1>
      <span class="tag">${artifact.type.replace(/^model<.*/s, "model").slice(0, 60)}</span>
      <div class="aside">
        ${artifact.formats.map((format) => html`<a class="button" href=${downloadUrl({ ...place, format })}>Download ${format}</a>`)}
      </div>
      <p>${hasAddress ? artifact.preview : `${query.input ? "An input of" : "A part of"} ${address}`}</p>
    </div>
    <${Card}><${Boundary}><${Content} artifact=${artifact} place=${place} /><//><//>
    ${name && artifact.maker && html`<${Card} title="Made from"><${Lineage} address=${address} /><//>`}
    <${Card} title="Details">
      <${Facts} of=${[
        [
          "Made by",
          name && artifact.maker && html`<${TaskLink} task=${{ ...artifact.maker, address }} />`,
        ],
        ["Type", html`<code>${artifact.type}</code>`],
        ["Size", !madeOfParts.includes(artifact.view) && size(artifact.bytes)],
        ["Digest", html`<code>${artifact.digest}</code>`],
        ["In a terminal", hasAddress && html`<code>flowrun get ${shellQuoted(address)}</code>`],
        [
          "In Python",
          hasAddress && html`<code>flowrun.Store().get(${JSON.stringify(address)})</code>`,
        ],
      ]} />
    <//>`}<//>`;
}
