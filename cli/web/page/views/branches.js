import { useAnswer } from "page/data.js";
import { duration } from "page/format.js";
import { html } from "page/html.js";
import {
  Card,
  Choice,
  Empty,
  Link,
  Loaded,
  offsetIn,
  Pager,
  Status,
  StepCuts,
  Table,
} from "page/parts/basics.js";
import { Curves } from "page/parts/curves.js";
import { Outcome } from "page/parts/task-table.js";
import { seriesColour } from "page/theme.js";

export const branchingFrames = (run) =>
  run.graph.frames.filter(({ kind }) => kind === "foreach" || kind === "loop");

const TaskCell = ({ task }) =>
  html`<div class="cell">
    <div>
      <${Link} to=${task.address}>${task.task}<//> <${Status} of=${task.status} />
      ${" "}<span class="muted">${duration(task.seconds)}</span>
    </div>
    <${Outcome} task=${task} />
  </div>`;

function SideBySide({ branches }) {
  const colourOf = (branch) => seriesColour(branches.indexOf(branch));
  const steps = new Set(branches.flatMap(({ tasks }) => tasks.map(({ step }) => step)));
  const column = (step) => [
    step,
    ({ tasks }) =>
      tasks.filter((task) => task.step === step).map((task) => html`<${TaskCell} task=${task} />`),
    "outcome",
  ];
  const curves = branches.flatMap((branch, family) =>
    branch.curves.map((curve) => ({ ...curve, family })),
  );
  return html`<${Table} rows=${branches} columns=${[
    [
      "Branch",
      (branch) =>
        html`<i class="swatch" style=${{ background: colourOf(branch) }} />${branch.branch}`,
      "strong",
    ],
    ["For", ({ tasks }) => tasks[0].items, "code where"],
    ...[...steps].map(column),
  ]} />
    ${branches.map(({ branch, cuts }) => html`<${StepCuts} of=${cuts} within=" in branch ${branch}" />`)}
    <${Curves} of=${curves} />`;
}

/** The branches of a foreach or the rounds of a loop, with their curves overlaid. */
export function BranchesTab({ run, query }) {
  const frames = branchingFrames(run);
  const frame = frames.find(({ scope }) => String(scope) === query.scope) ?? frames[0];
  const offset = offsetIn(query);
  const state = useAnswer(
    "branches",
    { address: run.run, scope: frame.scope, offset },
    run.status === "running",
  );
  const choices = frames.map(({ scope, title }, i) => [scope, `${i + 1}. ${title}`]);
  const chooser =
    frames.length > 1 &&
    html`<${Choice} label="Block" name="scope" value=${frame.scope} choices=${choices} />`;
  return html`<${Card} title=${frame.title} aside=${chooser}>
    <${Loaded} state=${state}>${({ branches, total }) =>
      total === 0
        ? html`<${Empty} title="It has no branches" />`
        : html`<${SideBySide} branches=${branches} />
          <${Pager} offset=${offset} size=${8} shown=${branches.length} total=${total} />`}<//>
  <//>`;
}
