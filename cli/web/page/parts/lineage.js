import { useAnswer } from "page/data.js";
import { html } from "page/html.js";
import { Link, Loaded, More, withinRun } from "page/parts/basics.js";
import { useState } from "preact/hooks";

const isParameter = (source) => withinRun(source).startsWith("parameters/");

function Source({ source, isPicked, budget }) {
  const [isOpen, setOpen] = useState(budget >= 1);
  const name = withinRun(source);
  return html`<li>
    <div>
      ${
        isParameter(source)
          ? html`<span class="twisty" />`
          : html`<button type="button" class="twisty" aria-expanded=${isOpen} aria-label="Sources of ${name}" onClick=${() => setOpen(!isOpen)} />`
      }
      <${Link} to=${source.address}>${name}<//>
      ${source.items && html`<code class="for">for ${source.items}</code>`}
      ${isPicked && html`<span class="tag">passed on unchanged</span>`}
      <code>${source.preview}</code>
    </div>
    ${isOpen && !isParameter(source) && html`<${Lineage} address=${source.address} budget=${budget - 1} />`}
  </li>`;
}

/** What an artifact was made from, and so on back. About `budget` nodes open by themselves. */
export function Lineage({ address, budget = 12 }) {
  return html`<${Loaded} state=${useAnswer("lineage", { address })}>${({
    sources,
    more,
    is_picked,
  }) => {
    const share = budget / sources.filter((source) => !isParameter(source)).length;
    return html`<ul class="lineage">
      ${sources.map((source) => html`<${Source} source=${source} isPicked=${is_picked} budget=${share} />`)}
      ${more > 0 && html`<li><${More} count=${more} noun="branches" /></li>`}
      ${sources.length === 0 && html`<li class="muted">No parameter or other artifact went into it.</li>`}
    </ul>`;
  }}<//>`;
}
