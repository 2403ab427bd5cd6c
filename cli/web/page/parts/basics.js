import { reportData } from "page/data.js";
import { counted, numberFormat, whole } from "page/format.js";
import { html } from "page/html.js";
import { currentRoute, go, href, hrefWith, usePinnedLink } from "page/route.js";
import { toggleTheme } from "page/theme.js";
import { useErrorBoundary } from "preact/hooks";

export const Brand = () =>
  html`<span class="brand">
    <img alt="" src=${document.querySelector("link[rel=icon]").href} />flowrun
  </span>`;

export const ThemeButton = () => html`<button type="button" onClick=${toggleTheme}>Theme</button>`;

/** In a report, which has no other pages, only its text. */
export function Link({ to, query, children }) {
  return reportData
    ? html`<span>${children}</span>`
    : html`<a href=${href(to, query)}>${children}</a>`;
}

export const Status = ({ of }) => html`<span class="status ${of}">${of}</span>`;

export const Tags = ({ of }) => of.map((tag) => html`<span class="tag">${tag}</span>`);

export const Card = ({ title, aside, children }) =>
  html`<section class="card">
    ${title && html`<header><h2>${title}</h2>${aside && html`<div class="aside">${aside}</div>`}</header>`}
    ${children}
  </section>`;

export const Note = ({ children }) => html`<p class="note">${children}</p>`;

/** How every view says that it shows only some of a list. Its children say more, or where the rest is. */
export const Cut = ({ shown, total, noun, of, children }) =>
  shown < total &&
  html`<${Note}>Showing ${whole(shown)} of ${counted(total, noun)}${of && ` of ${of}`}. ${children}<//>`;

/** The same within a line. */
export const More = ({ count, noun = "" }) =>
  count > 0 && html`<span class="muted"> and ${whole(count)} more${noun && ` ${noun}`}</span>`;

/** For the `cuts` of an answer that covers the first tasks of each step. `within` follows the step. */
export const StepCuts = ({ of, within = "" }) =>
  of.map(({ step, ...cut }) => html`<${Cut} ...${cut} noun="task" of=${step + within} />`);

/** Where the whole of an artifact is. A report's file has no downloads. */
export const wholeArtifact = reportData
  ? html`<code>flowrun get</code> gives all of it.`
  : "The download has all of it.";

export const Empty = ({ title, children }) =>
  html`<div class="empty"><h3>${title}</h3><p>${children}</p></div>`;

export const Problem = ({ children }) => html`<p class="problem" role="alert">${children}</p>`;

/** Keeps what cannot be drawn from taking the rest of the page with it. */
export function Boundary({ children }) {
  const [error] = useErrorBoundary();
  return error ? html`<${Problem}>This cannot be shown: ${error.message}<//>` : children;
}

/** Calls its child with the data once there is some, and shows what went wrong. */
export function Loaded({ state: { data, error }, children }) {
  return html`${error && html`<${Problem}>${error.message}<//>`}
  ${data !== undefined ? children(data) : !error && html`<p class="loading">Loading…</p>`}`;
}

/** The same for a whole view, which says where to go if there is nothing to show. */
export function LoadedView({ state, exact = ({ address }) => [{}, address], children }) {
  usePinnedLink(state.data, exact);
  if (state.data !== undefined || !state.error)
    return html`<${Loaded} state=${state}>${children}<//>`;
  const { parts } = currentRoute();
  const above = parts.slice(0, -1).join("/");
  return html`<${Card}>
    <div class="empty">
      <h1>${state.error.isMissing ? "Not in this store" : "This cannot be shown"}</h1>
      <p role="alert">${state.error.message}</p>
      <p>
        ${parts.length > 2 && html`<a class="button" href=${href(above)}>Up to ${above}</a>`}
        <a class="button" href="#/">All runs</a>
      </p>
    </div>
  <//>`;
}

/** [name, value] pairs. Those without a value are left out. */
export const Facts = ({ of }) =>
  html`<dl class="facts">
    ${of.map(([name, value]) => (value ? html`<dt>${name}</dt><dd>${value}</dd>` : null))}
  </dl>`;

/** The same as large figures in a row. */
export const Figures = ({ of }) =>
  html`<dl class="figures">
    ${of.map(([name, value]) => (value ? html`<div><dt>${name}</dt><dd>${value}</dd></div>` : null))}
  </dl>`;

/**
 * Each column is [heading, cell of a row, class]. One that is empty throughout is left out. Numbers
 * are formatted. A row with an `address` keeps its elements, and so the focus, when others are added.
 * A table that `isPlain` has its headings only for screen readers.
 */
export function Table({ columns, rows, isPlain }) {
  const isFilled = (cell) => ![undefined, null, false, ""].includes(cell) && cell.length !== 0;
  const shown = columns
    .map(([heading, cellOf, kind], key) => {
      const cells = rows.map(cellOf);
      const format = numberFormat(cells);
      return {
        key,
        heading,
        kind,
        cells: cells.map((cell) => (typeof cell === "number" ? format(cell) : cell)),
      };
    })
    .filter(({ cells }) => cells.some(isFilled));
  return html`<div class="scroll">
    <table class=${isPlain && "plain"}>
      <thead>
        <tr>${shown.map(({ heading, kind }) => html`<th scope="col" class=${kind}>${heading}</th>`)}</tr>
      </thead>
      <tbody>
        ${rows.map(
          (row, i) => html`<tr key=${row.address ?? i}>
            ${shown.map(({ key, kind, cells }) => html`<td key=${key} class=${kind}>${cells[i]}</td>`)}
          </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

/** A share from 0 to 1, as a bar. */
export const Meter = ({ share, colour }) =>
  html`<span class="meter">
    <span style=${{ width: `${100 * Math.min(1, share || 0)}%`, background: colour || undefined }} />
  </span>`;

/** What the terminal says of a running task or study. */
export const Progress = ({ of: { share, text } }) =>
  html`<span class="progress">${share !== null && html`<${Meter} share=${share} />`}<span>${text}</span></span>`;

/** Moves the URL's option `name`. Without a `total`, `hasMore` says whether there is another page. */
export function Pager({
  name = "offset",
  offset,
  size,
  shown,
  total,
  hasMore = offset + shown < total,
}) {
  if (offset === 0 && !hasMore) return null;
  const button = (label, to, isOn) =>
    html`<button type="button" disabled=${!isOn} onClick=${() => go(hrefWith({ [name]: to || "" }))}>
      ${label}
    </button>`;
  return html`<nav class="pager" aria-label="Pages">
    <span>${whole(offset + 1)}–${whole(offset + shown)}${total > 0 && ` of ${whole(total)}`}</span>
    ${button("First", 0, offset > 0)} ${button("Previous", Math.max(0, offset - size), offset > 0)}
    ${button("Next", offset + size, hasMore)}
    ${total > 0 && button("Last", Math.floor((total - 1) / size) * size, hasMore)}
  </nav>`;
}

export const offsetIn = (query, name = "offset") =>
  Math.max(0, Number.parseInt(query[name], 10) || 0);

/** Sets one option of the URL. Each choice is a value, or [value, text]. */
export function Choice({ label, name, value = "", choices, onChoose }) {
  const choose = onChoose ?? ((chosen) => go(hrefWith({ [name]: chosen, offset: "" })));
  return html`<select aria-label=${label} value=${value} onChange=${(e) => choose(e.target.value)}>
    ${choices.map((choice) => {
      const [key, text = key] = [choice].flat();
      return html`<option value=${key}>${text}</option>`;
    })}
  </select>`;
}

/** A task with the items that it ran for. It may be given one of the task's artifacts instead. */
export const TaskLink = ({ task: { address, task, items } }) =>
  html`<${Link} to=${address.split("/", 3).join("/")}>${task}<//>${items && html` <code>(${items})</code>`}`;

/** Artifacts by name, each with its preview. */
export const ArtifactList = ({ of, label = (artifact) => artifact.name }) =>
  html`<${Table} isPlain rows=${of} columns=${[
    ["Name", (artifact) => html`<${Link} to=${artifact.address}>${label(artifact)}<//>`],
    [
      "Value",
      ({ preview, original }) =>
        html`${preview}${original && html`<div class="muted">from <${TaskLink} task=${original} /></div>`}`,
      "code wide",
    ],
  ]} />`;

/** "train.1/model", for an artifact of the run that is being looked at. */
export const withinRun = (artifact) => artifact.address.split("/").slice(2).join("/");
