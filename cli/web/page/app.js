import { html } from "page/html.js";
import { handleKey, shortcuts } from "page/keyboard.js";
import { Boundary, Brand, ThemeButton } from "page/parts/basics.js";
import { href, useRoute } from "page/route.js";
import { ArtifactView } from "page/views/artifact.js";
import { CompareView } from "page/views/compare.js";
import { RunView } from "page/views/run.js";
import { RunsView } from "page/views/runs.js";
import { SchedulesView } from "page/views/schedules.js";
import { TaskView } from "page/views/task.js";
import { useLayoutEffect } from "preact/hooks";

function viewOf({ parts, query }) {
  if (query.compare) return CompareView;
  if (query.schedules) return SchedulesView;
  if (parts.length < 2) return RunsView;
  if (parts.length > 3 || query.input) return ArtifactView;
  return parts.length === 2 || parts[2] === "parameters" ? RunView : TaskView;
}

function Trail({ route }) {
  const { parts, query } = route;
  const names = ["Runs", ...parts];
  if (query.compare) names.push("Compare");
  if (query.schedules) names.push("Schedules");
  if (query.input) names.push(`input ${Number(query.input) + 1}`);
  if (query.parts) names.push("part");
  return html`<nav class="trail" aria-label="Where you are">
    ${names.map((name, depth) =>
      depth === names.length - 1
        ? html`<span aria-current="page">${name}</span>`
        : html`<a href=${href(parts.slice(0, depth).join("/"))}>${name}</a>`,
    )}
  </nav>`;
}

const Keys = () => html`<dialog closedby="any" aria-label="Keys">
  <h2>Keys</h2>
  <dl class="facts">
    ${Object.entries(shortcuts).map(
      ([key, [meaning]]) => html`<dt><kbd>${key}</kbd></dt><dd>${meaning}</dd>`,
    )}
    <dt><kbd>Esc</kbd></dt><dd>Close this, or leave a field</dd>
  </dl>
</dialog>`;

export function App() {
  const route = useRoute();
  const View = viewOf(route);
  const { input, parts, compare, schedules } = route.query;
  const place = [route.address, input, parts, compare, schedules].join();
  useLayoutEffect(() => {
    addEventListener("keydown", handleKey);
    return () => removeEventListener("keydown", handleKey);
  }, []);
  useLayoutEffect(() => {
    document.title = `${route.address || "Runs"} · flowrun`;
    scrollTo(0, 0);
  }, [place]);

  return html`<header class="top">
      <a href="#/"><${Brand} /></a>
      <${Trail} route=${route} />
      <a class="button" href=${href("", { schedules: "all" })}>Schedules</a>
      <button type="button" onClick=${shortcuts["?"][1]}>Keys</button>
      <${ThemeButton} />
    </header>
    <main><${Boundary} key=${place}><${View} route=${route} /><//></main>
    <${Keys} />`;
}
