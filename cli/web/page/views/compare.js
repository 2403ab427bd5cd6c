import { ask, useLoaded } from "page/data.js";
import { duration, moment, runSeconds, taskLabel } from "page/format.js";
import { html } from "page/html.js";
import { Card, Link, LoadedView, StepCuts, withinRun } from "page/parts/basics.js";
import { Curves } from "page/parts/curves.js";
import { commitOf } from "page/parts/summary.js";
import { useOption } from "page/route.js";
import { seriesColour } from "page/theme.js";

// A cell is {shown, identity}. A row stands out if its cells' identities differ.
const plain = (text) => ({ shown: text, identity: text });
const unmarked = (text) => ({ shown: text, identity: "" });
const stored = ({ address, preview, digest, original }) => ({
  shown: html`<span class="quiet"><${Link} to=${address}><code>${preview}</code><//></span>${original && html`<div class="muted">from ${taskLabel(original)}</div>`}`,
  identity: digest,
});

/** Each gives a run's [name, cell] pairs. It is also told which run is the first. */
const sections = {
  Results: (run) => run.results.map((result) => [withinRun(result), stored(result)]),
  Parameters: (run) => run.parameters.map((parameter) => [parameter.name, stored(parameter)]),
  Run: (run, first) => [
    ["status", plain(run.status)],
    ["started", unmarked(moment(run.started))],
    ["executable", plain(run.code.slice(0, 12))],
    [
      "code",
      unmarked(
        run !== first &&
          html`<${Link} to=${run.run} query=${{ tab: "code", against: first.run }}>changes since ${first.run}<//>`,
      ),
    ],
    ["commit", plain(commitOf(run))],
    ["seed", plain(String(run.seed))],
    ["overrides", plain(run.overrides.join(" "))],
    ["tags", plain(run.tags.join(", "))],
    ["cost", unmarked(run.cost)],
  ],
  Time: (run) => [
    ["whole run", unmarked(duration(runSeconds(run)))],
    ...run.steps.map(({ name, seconds, reused, total }) => [
      name,
      unmarked(reused > 0 && reused === total ? "reused" : duration(seconds)),
    ]),
  ],
};

function Section({ title, runs, onlyDifferences }) {
  const columns = runs.map((run) => new Map(sections[title](run, runs[0])));
  const rows = [...new Set(columns.flatMap((column) => [...column.keys()]))]
    .map((name) => {
      const cells = columns.map((column) => column.get(name));
      return { name, cells, differs: new Set(cells.map((cell) => cell?.identity)).size > 1 };
    })
    .filter(
      ({ cells, differs }) => cells.some((cell) => cell?.shown) && (differs || !onlyDifferences),
    );
  const row = ({ name, cells, differs }) => html`<tr class=${differs ? "differs" : ""}>
    <th scope="row">${name}</th>${cells.map((cell) => html`<td class="text">${cell?.shown || "–"}</td>`)}
  </tr>`;
  return (
    rows.length > 0 &&
    html`<tbody>
    <tr class="section"><th colspan=${runs.length + 1}>${title}</th></tr>${rows.map(row)}
  </tbody>`
  );
}

function Comparison({ answers }) {
  const [[only], setOnly] = useOption("only");
  const onlyDifferences = only === "differences";
  const runs = answers.map(([run]) => run);
  const curves = answers.flatMap(([, answer], family) =>
    answer.curves.map((curve) => ({ ...curve, family })),
  );
  const label = (curve) => `${curve.run}/${taskLabel(curve)}`;
  const heading = ({ run }, i) => html`<th scope="col">
    <i class="swatch" style=${{ background: seriesColour(i) }} /><${Link} to=${run}>${run}<//>
  </th>`;
  return html`<div class="heading">
      <h1>Compare ${runs.length} runs</h1>
      <label class="aside">
        <input type="checkbox" checked=${onlyDifferences} onChange=${() => setOnly(onlyDifferences ? [] : "differences")} />
        Only differences
      </label>
    </div>
    ${
      curves.length > 0 &&
      html`<${Card} title="Metrics">
      <${Curves} of=${curves} label=${label} />
      ${answers.map(([{ run }, { cuts }]) => html`<${StepCuts} of=${cuts} within=" in ${run}" />`)}
    <//>`
    }
    <${Card}>
      <div class="scroll">
        <table class="comparison">
          <thead><tr><td />${runs.map(heading)}</tr></thead>
          ${Object.keys(sections).map((title) => html`<${Section} title=${title} runs=${runs} onlyDifferences=${onlyDifferences} />`)}
        </table>
      </div>
    <//>`;
}

export function CompareView({ route }) {
  const addresses = route.all.getAll("compare");
  const load = () =>
    Promise.all(
      addresses.map((address) =>
        Promise.all([ask("run", { address }), ask("curves", { address })]),
      ),
    );
  const isLive = (answers) => answers.some(([run]) => run.status === "running");
  const state = useLoaded(addresses.join(), load, isLive);
  const exact = (answers) => [{ compare: answers.map(([{ run }]) => run) }];
  return html`<${LoadedView} state=${state} exact=${exact}>${(answers) => html`<${Comparison} answers=${answers} />`}<//>`;
}
