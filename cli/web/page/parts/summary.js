// The parts of a run's overview, which its report has too.

import { reportData } from "page/data.js";
import { brief, counted, duration, moment, numberIn, runSeconds } from "page/format.js";
import { html } from "page/html.js";
import {
  ArtifactList,
  Card,
  Facts,
  Figures,
  Link,
  Note,
  Problem,
  Status,
  Tags,
  withinRun,
} from "page/parts/basics.js";
import { Curves, CutNote } from "page/parts/curves.js";
import { RunGraph } from "page/parts/graph.js";
import { asOnTerminal } from "page/parts/log.js";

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
  const more = sum(run, (step) => step.counts.failed) - run.failures.length;
  const failure = (task) => html`<div class="failure">
    <p>
      <strong><${Link} to=${task.address}>${task.task}<//></strong>${task.items && html` <code>(${task.items})</code>`}
      ${" "}<span class="error">${task.last?.error}</span> ${task.caught && html`<span class="tag">caught</span>`}
    </p>
    ${task.last_lines.length > 0 && html`<pre class="log">${asOnTerminal(task.last_lines.join("\n"))}</pre>`}
  </div>`;
  const all = { tab: "tasks", status: "failed" };
  return html`<${Card} title="Failures" aside=${more > 0 && html`<${Link} to=${run.run} query=${all}>and ${more} more<//>`}>
    ${run.failures.map(failure)}
  <//>`;
}

/** The results that are numbers. */
export const scoresOf = (run) => run.results.filter((result) => numberIn(result) !== undefined);

function Results({ run }) {
  const scores = scoresOf(run);
  const others = run.results.filter((result) => !scores.includes(result));
  const figure = (score) => [
    withinRun(score),
    html`<${Link} to=${score.address}>${brief(numberIn(score), 6)}<//>`,
  ];
  return html`<${Card} title="Results">
    ${scores.length > 0 && html`<div class="scores quiet"><${Figures} of=${scores.map(figure)} /></div>`}
    ${others.length > 0 && html`<${ArtifactList} of=${others} label=${withinRun} />`}
  <//>`;
}

/** `metrics` is the server's answer on the run's curves, if it has come. */
export function Overview({ run, metrics }) {
  const hasStopped = !["running", "succeeded"].includes(run.status);
  const values = [
    run.results.length > 0 && html`<${Results} run=${run} />`,
    run.parameters.length > 0 &&
      html`<${Card} title="Parameters"><${ArtifactList} of=${run.parameters} /><//>`,
  ];
  const details =
    metrics?.curves.length > 0
      ? html`<div class="sidebar">
          <div>${values}</div>
          <${Card} title="Metrics"><${Curves} of=${metrics.curves} /><${CutNote} answer=${metrics} /><//>
        </div>`
      : html`<div class="columns">${values}</div>`;
  return html`${run.error && html`<${Problem}>${run.error}<//>`}
    ${run.older_code.length > 0 && html`<${Note}>From older code, or made from it: <code>${run.older_code.join(", ")}</code><//>`}
    ${hasStopped && html`<${Note}>To go on from what it has done: <code>flowrun resume ${run.run}</code><//>`}
    ${run.failures.length > 0 && html`<${Failures} run=${run} />`}
    <${Card}><${RunGraph} run=${run} /><//>
    ${details}`;
}

export const Provenance = ({ run }) =>
  html`<${Card} title="Provenance">
    <${Facts} of=${[
      [
        "Resumed from",
        run.resumed_from && html`<${Link} to=${run.resumed_from}>${run.resumed_from}<//>`,
      ],
      ["Source", run.source],
      ["Folder", run.folder],
      ["Commit", commitOf(run)],
      ["Executable", run.code.slice(0, 12)],
      ["Seed", run.seed],
      ["Overrides", run.overrides.join(" ")],
    ]} />
  <//>`;
