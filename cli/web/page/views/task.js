import { useAnswer } from "page/data.js";
import { duration, moment, placeOf, size } from "page/format.js";
import { html } from "page/html.js";
import {
  ArtifactList,
  Card,
  Figures,
  Link,
  LoadedView,
  More,
  Problem,
  Progress,
  Table,
  withinRun,
} from "page/parts/basics.js";
import { ReportItems } from "page/parts/content.js";
import { Curves } from "page/parts/curves.js";
import { Log } from "page/parts/log.js";
import { TaskStatus } from "page/parts/task-table.js";

function Resources({ task: { asked, history, cost, is_live } }) {
  const last = history.at(-1);
  const seconds =
    last?.seconds ?? (is_live && last ? (Date.now() - new Date(last.started)) / 1000 : null);
  const within = (used, limit) => used && (limit ? `${used} of ${limit}` : used);
  return html`<${Figures} of=${[
    ["Time", within(duration(seconds), asked.timeout && duration(asked.timeout))],
    [
      "Peak memory",
      within(last?.peak_memory && size(last.peak_memory), asked.memory && size(asked.memory)),
    ],
    ["Cores asked for", asked.cpus < 0 ? "all" : asked.cpus],
    ["GPUs asked for", asked.gpus],
    ["Ranks", asked.nodes > 1 && asked.nodes],
    ["Where", placeOf(last)],
    ["Cost", cost],
  ]} />`;
}

function Inputs({ task }) {
  const sources = (input) =>
    input.sources.length === 0
      ? html`<span class="muted">the flow's code</span>`
      : html`${input.sources.map((source) => html`<span class="pair"><${Link} to=${source.address}>${withinRun(source)}<//></span>`)}
          <${More} count=${input.more} noun="branches" />`;
  return html`<${Table} isPlain rows=${task.inputs} columns=${[
    ["From", sources, "text sources"],
    [
      "Value",
      ({ preview }, input) => html`<${Link} to=${task.address} query=${{ input }}>${preview}<//>`,
      "code wide quiet",
    ],
  ]} />`;
}

const Attempts = ({ task }) =>
  html`<${Table} rows=${task.history} columns=${[
    [
      "Attempt",
      ({ number }) => html`<${Link} to=${task.address} query=${{ attempt: number }}>${number}<//>`,
    ],
    ["Started", ({ started }) => moment(started)],
    ["Time", ({ seconds }) => duration(seconds), "number"],
    ["Peak memory", ({ peak_memory }) => peak_memory > 0 && size(peak_memory), "number"],
    ["Where", placeOf],
    [
      "Outcome",
      ({ error }) => (error ? html`<span class="error">${error}</span>` : task.status),
      "wide",
    ],
  ]} />`;

function Task({ task, query }) {
  const curves = useAnswer("curves", { address: task.address }, task.is_live).data?.curves ?? [];
  const error = task.status === "failed" && task.history.at(-1)?.error;
  return html`<div class="heading">
      <h1>${task.task}</h1><${TaskStatus} task=${task} />
      <p>${task.items && html`For <code>${task.items}</code> · `}Declared at ${task.declared}</p>
    </div>
    ${error && html`<${Problem}>${task.task} ${error}<//>`}
    ${task.attempts > 0 && html`<${Card}><${Resources} task=${task} />${task.progress && html`<${Progress} of=${task.progress} />`}<//>`}
    <div class="columns">
      ${task.inputs.length > 0 && html`<${Card} title="Inputs"><${Inputs} task=${task} /><//>`}
      ${task.inherited.length > 0 && html`<${Card} title="From earlier steps"><${ArtifactList} of=${task.inherited} /><//>`}
      ${task.artifacts.length > 0 && html`<${Card} title="Outputs" aside=${task.is_temporary && "Temporary: results are dropped once used"}><${ArtifactList} of=${task.artifacts} /><//>`}
    </div>
    ${curves.length > 0 && html`<${Card} title="Metrics"><${Curves} of=${curves} /><//>`}
    <${ReportItems} task=${task} title="Report" />
    <${Log} task=${task} query=${query} />
    ${task.attempts > 0 && html`<${Card} title="Attempts"><${Attempts} task=${task} /><//>`}`;
}

export function TaskView({ route: { address, query } }) {
  const state = useAnswer("task", { address }, (task) => task.is_live);
  return html`<${LoadedView} state=${state}>${(task) => html`<${Task} task=${task} query=${query} />`}<//>`;
}
