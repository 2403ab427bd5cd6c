import { duration, placeOf, size } from "page/format.js";
import { html } from "page/html.js";
import { Link, Status, Table } from "page/parts/basics.js";

export const TaskStatus = ({ task }) =>
  html`<${Status} of=${task.status} />
    ${task.origin && html`<span class="tag">reused from <${Link} to=${task.origin}>${task.origin}<//></span>`}
    ${task.older_code && html`<span class="tag">older code</span>`}
    ${task.caught && html`<span class="tag">caught</span>`}`;

/** Why it failed, or else what it made. */
export function Outcome({ task }) {
  if (task.last?.error) return html`<span class="error">${task.last.error}</span>`;
  return task.artifacts.map(
    ({ address, name, preview, type }) => html`<span class="pair">
      <${Link} to=${address}>${name}<//> ${!type.startsWith("report-") && html`<code>${preview}</code>`}
    </span>`,
  );
}

export const TaskTable = ({ tasks }) =>
  html`<${Table} rows=${tasks} columns=${[
    ["Task", (task) => html`<${Link} to=${task.address}>${task.task}<//>`],
    ["For", (task) => task.items, "code"],
    ["Status", (task) => html`<${TaskStatus} task=${task} />`],
    ["Attempts", (task) => task.attempts > 1 && task.attempts, "number"],
    ["Time", (task) => duration(task.last?.seconds), "number"],
    ["Memory", (task) => task.last?.peak_memory > 0 && size(task.last.peak_memory), "number"],
    ["Where", (task) => placeOf(task.last)],
    ["Outcome", (task) => html`<${Outcome} task=${task} />`, "wide"],
  ]} />`;
