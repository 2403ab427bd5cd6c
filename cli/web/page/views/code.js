import { useAnswer } from "page/data.js";
import { size } from "page/format.js";
import { html } from "page/html.js";
import { Card, Cut, Empty, Link, Loaded, Note, Table } from "page/parts/basics.js";
import { Content } from "page/parts/content.js";
import { hrefWith } from "page/route.js";

function kindOfLine(line) {
  if (/^(---|\+\+\+) [ab]\/|^@@/.test(line)) return "muted";
  return { "+": "added", "-": "removed" }[line[0]];
}

function Changes({ run, code: { against, changes, lines, line_count } }) {
  const change = ({ was, is }) => (was && is ? "changed" : `only in ${was ? against : run.run}`);
  return html`<${Card} title=${html`Changes since <${Link} to=${against}>${against}<//>`}>
    ${
      changes.length === 0
        ? html`<${Empty} title="The code is the same" />`
        : html`<${Table} isPlain rows=${changes} columns=${[
            ["Step or file", ({ name }) => name, "code"],
            ["Change", change, "wide"],
          ]} />`
    }
    ${lines.length > 0 && html`<pre class="log diff" tabindex="0">${lines.map((line) => html`<div class=${kindOfLine(line)}>${line}</div>`)}</pre>`}
    <${Cut} shown=${lines.length} total=${line_count} noun="line"><code>flowrun diff</code> prints them all.<//>
  <//>`;
}

function Files({ files, query }) {
  const open = files.find(({ name }) => name === query.file) ?? files[0];
  const link = ({ name }) =>
    name === open.name
      ? html`<strong>${name}</strong>`
      : html`<a href=${hrefWith({ file: name })}>${name}</a>`;
  const state = useAnswer("artifact", { address: open.address });
  return html`<div class="sidebar">
    <div>
      <${Card} title="Files kept with the run">
        <${Table} isPlain rows=${files} columns=${[
          ["File", link, "wide"],
          ["Size", ({ bytes }) => size(bytes), "number"],
        ]} />
      <//>
    </div>
    <${Card} title=${html`<${Link} to=${open.address}>${open.name}<//>`}>
      <div class="source"><${Loaded} state=${state}>${(file) => html`<${Content} artifact=${file} place=${open} />`}<//></div>
    <//>
  </div>`;
}

/** The code that a run ran, and what had changed since an earlier run. */
export function CodeTab({ run, query }) {
  const state = useAnswer(
    "code",
    { address: run.run, against: query.against },
    run.status === "running",
  );
  return html`<${Loaded} state=${state}>${(code) => html`
    ${code.against && html`<${Changes} run=${run} code=${code} />`}
    ${
      code.files.length > 0
        ? html`<${Files} files=${code.files} query=${query} />`
        : html`<${Note}>No source file is kept with this run. Files are kept for flows that are run from a .py or .cpp file, and for commands.<//>`
    }`}<//>`;
}
