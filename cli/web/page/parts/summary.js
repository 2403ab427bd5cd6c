// The parts of a run's overview, which its report has too.

import { reportData } from "page/data.js";
import { counted, duration, isScore, moment, runSeconds, scoreFormat } from "page/format.js";
import { html } from "page/html.js";
import {
  ArtifactList,
  Card,
  Cut,
  Facts,
  Figures,
  Link,
  Note,
  Problem,
  Progress,
  Status,
  StepCuts,
  Table,
  Tags,
  TaskLink,
  withinRun,
} from "page/parts/basics.js";
import { Curves } from "page/parts/curves.js";
import { RunGraph } from "page/parts/graph.js";

const mostRunning = 12;
const sum = (run, count) => run.steps.reduce((total, step) => total + (count(step) ?? 0), 0);

export const commitOf = (run) =>
  run.git_commit && `${run.git_commit.slice(0, 10)}${run.git_dirty ? " with changes" : ""}`;

export function RunHeading({ run }) {
  const facts = [
    moment(run.started),
    duration(runSeconds(run, reportData?.written)),
    counted(
      sum(run, (step) => step.total),
      "task",
    ),
    run.cost,
    `${run.user}@${run.host}`,
  ];
  return html`<div class="heading">
    <h1>${run.run}</h1><${Status} of=${run.status} /><${Tags} of=${run.tags} />
    <p>${facts.filter(Boolean).join(" · ")}</p>
  </div>`;
}

function Failures({ run }) {
  const failure = (task) => html`<div class="failure">
    <p>
      <strong><${TaskLink} task=${task} /></strong>
      ${" "}<span class="error">${task.last?.error}</span> ${task.caught && html`<span class="tag">caught</span>`}
    </p>
    ${task.last_lines.length > 0 && html`<pre class="log">${task.last_lines.join("\n")}</pre>`}
  </div>`;
  const all = { tab: "tasks", status: "failed" };
  return html`<${Card} title="Failures">
    ${run.failures.map(failure)}
    <${Cut} shown=${run.failures.length} total=${sum(run, (step) => step.counts.failed)} noun="failure">
      ${!reportData && html`<${Link} to=${run.run} query=${all}>List them all<//>`}
    <//>
  <//>`;
}

function Running({ run }) {
  const all = Object.entries(run.progress);
  const isTrial = (name) =>
    run.steps.some((step) => step.is_trial && step.name === name.split(".")[0]);
  const link = ([name]) =>
    isTrial(name)
      ? html`<${Link} to=${run.run} query=${{ tab: "study" }}>${name}<//>`
      : html`<${Link} to="${run.run}/${name}">${name}<//>`;
  return (
    all.length > 0 &&
    html`<${Card} title="Running">
      <${Table} isPlain rows=${all.slice(0, mostRunning)} columns=${[
        ["Task", link],
        ["Progress", ([, progress]) => html`<${Progress} of=${progress} />`, "wide"],
      ]} />
      <${Cut} shown=${mostRunning} total=${all.length} noun="task" />
    <//>`
  );
}

/** Says how a run that stopped early can go on, or that it has. */
function Sequel({ run }) {
  if (["running", "succeeded"].includes(run.status)) return null;
  if (run.resumed_by.length === 0)
    return html`<${Note}>To go on from what it has done: <code>flowrun resume ${run.run}</code><//>`;
  return run.resumed_by.map(
    (later) =>
      html`<p>It was resumed as <${Link} to=${later.run}>${later.run}<//> <${Status} of=${later.status} /></p>`,
  );
}

const Machines = ({ run }) =>
  html`<${Card} title="Rented machines" aside="Costs are estimates">
    <${Table} rows=${run.machines} columns=${[
      ["Machine", ({ name }) => name],
      ["Type", ({ type }) => type, "wide"],
      ["Time", ({ seconds }) => duration(seconds), "number"],
      ["Cost", ({ cost }) => cost, "number"],
    ]} />
  <//>`;

function Results({ run }) {
  const scores = run.results.filter(isScore);
  const format = scoreFormat(scores, 6);
  const others = run.results.filter((result) => !scores.includes(result));
  const figure = (score) => [
    withinRun(score),
    html`<${Link} to=${score.address}>${format(score)}<//>`,
  ];
  return html`<${Card} title="Results">
    ${scores.length > 0 && html`<div class="scores quiet"><${Figures} of=${scores.map(figure)} /></div>`}
    ${others.length > 0 && html`<${ArtifactList} of=${others} label=${withinRun} />`}
  <//>`;
}

/** `metrics` is the server's answer on the run's curves, if it has come. */
export function Overview({ run, metrics: { curves = [], cuts = [] } = {} }) {
  // The curves of trials are shown with their study.
  const isOwn = ({ step }) => !run.steps.some(({ name, is_trial }) => is_trial && name === step);
  const values = [
    run.results.length > 0 && html`<${Results} run=${run} />`,
    run.parameters.length > 0 &&
      html`<${Card} title="Parameters"><${ArtifactList} of=${run.parameters} /><//>`,
  ];
  const details = curves.some(isOwn)
    ? html`<div class="sidebar">
          <div>${values}</div>
          <${Card} title="Metrics"><${Curves} of=${curves.filter(isOwn)} /><${StepCuts} of=${cuts.filter(isOwn)} /><//>
        </div>`
    : html`<div class="columns">${values}</div>`;
  return html`${run.error && html`<${Problem}>${run.error}<//>`}
    ${run.older_code.length > 0 && html`<${Note}>From older code, or made from it: <code>${run.older_code.join(", ")}</code><//>`}
    <${Sequel} run=${run} />
    ${run.failures.length > 0 && html`<${Failures} run=${run} />`}
    <${Card}><${RunGraph} run=${run} /><//>
    <${Running} run=${run} />
    ${details}
    ${run.machines.length > 0 && html`<${Machines} run=${run} />`}`;
}

export const Provenance = ({ run }) =>
  html`<${Card} title="Provenance">
    <${Facts} of=${[
      [
        "Resumed from",
        run.resumed_from && html`<${Link} to=${run.resumed_from}>${run.resumed_from}<//>`,
      ],
      [
        "Schedule",
        run.schedule && html`<${Link} to="" query=${{ schedules: "all" }}>${run.schedule}<//>`,
      ],
      ["Source", run.source],
      ["Folder", run.folder],
      ["Commit", commitOf(run)],
      ["Executable", run.code.slice(0, 12)],
      ["Seed", String(run.seed)],
      ["Overrides", run.overrides.join(" ")],
    ]} />
  <//>`;
