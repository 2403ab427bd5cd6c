import { duration, placeOf, size } from "page/format.js";
import { html } from "page/html.js";
import { Link, More, Progress, Status, Table } from "page/parts/basics.js";

const mostArtifacts = 3;

export const TaskStatus = ({ task }) =>
  html`<${Status} of=${task.status} />
    ${task.origin && html`<span class="tag">reused from <${Link} to=${task.origin}>${task.origin}<//></span>`}
    ${task.older_code && html`<span class="tag">older code</span>`}
    ${task.caught && html`<span class="tag">caught</span>`}`;

/** How far it is, why it failed, or else what it made. */
export function Outcome({ task }) {
  if (task.progress) return html`<${Progress} of=${task.progress} />`;
  if (task.last?.error)
    return html`<span class="error" title=${task.last.error}>${task.last.error}</span>`;
  const pair = ({ address, name, preview, type }) => html`<span class="pair" title=${preview}>
    <${Link} to=${address}>${name}<//> ${!type.startsWith("report-") && html`<code>${preview}</code>`}
  </span>`;
  const { artifacts } = task;
  return (
    artifacts.length > 0 &&
    html`${artifacts.slice(0, mostArtifacts).map(pair)}<${More} count=${artifacts.length - mostArtifacts} />`
  );
}

const Name = ({ task: { address, task, items } }) =>
  html`<${Link} to=${address}>${task}<//>${items && html` <code class="for" title=${items}>${items}</code>`}`;

export const TaskTable = ({ tasks }) =>
  html`<${Table} rows=${tasks} columns=${[
    ["Task", (task) => html`<${Name} task=${task} />`, "task"],
    ["Status", (task) => html`<${TaskStatus} task=${task} />`, "standing"],
    ["Attempts", (task) => task.attempts > 1 && task.attempts, "number"],
    ["Time", (task) => duration(task.seconds), "number"],
    ["Memory", (task) => task.last?.peak_memory > 0 && size(task.last.peak_memory), "number minor"],
    ["Where", (task) => placeOf(task.last), "where"],
    ["Cost", (task) => task.cost, "number"],
    ["Outcome", (task) => html`<${Outcome} task=${task} />`, "outcome"],
  ]} />`;
