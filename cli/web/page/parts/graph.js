import { Graph as Layout, layout } from "dagre";
import { reportData } from "page/data.js";
import { counted, duration, whole } from "page/format.js";
import { html } from "page/html.js";
import { href } from "page/route.js";
import { textWidth } from "page/theme.js";
import { useMemo } from "preact/hooks";

const lineHeight = 13;

function laidOut({ nodes, frames, edges }, direction) {
  const graph = new Layout({ compound: true });
  graph.setGraph({
    rankdir: direction,
    ranksep: 30,
    nodesep: 30,
    edgesep: 26,
    marginx: 4,
    marginy: 4,
  });
  for (const { id } of frames) graph.setNode(id, {});
  for (const { id } of nodes)
    graph.setNode(id, { width: Math.max(136, textWidth(id, "600 13px") + 28), height: 58 });
  for (const { id, frame } of [...frames, ...nodes]) if (frame) graph.setParent(id, frame);
  for (const { from, to, label } of edges) {
    const lines = label ? label.split(", ") : [];
    const width = Math.max(0, ...lines.map((line) => textWidth(line, "11px")));
    graph.setEdge(from, to, { lines, width, height: lines.length * lineHeight, labelpos: "c" });
  }
  layout(graph);
  return graph;
}

/** Rounds the corners. */
function pathThrough(points) {
  const corners = points.slice(1, -1).map(({ x, y }, i) => {
    const next = points[i + 2];
    return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
  });
  return `M${points[0].x},${points[0].y}${corners.join("")}L${points.at(-1).x},${points.at(-1).y}`;
}

const Edge = ({ edge: { points, lines, x, y } }) =>
  html`<g class="edge ${lines.length === 0 ? "unnamed" : ""}">
    <path d=${pathThrough(points)} marker-end="url(#arrow)" />
    ${lines.map((line, i) => html`<text x=${x} y=${y + (i - lines.length / 2 + 0.8) * lineHeight}>${line}</text>`)}
  </g>`;

/** `contentOf(id, box)` draws a node from its top left corner. */
export function Graph({ graph, direction = "LR", contentOf }) {
  const placed = useMemo(() => laidOut(graph, direction), [JSON.stringify(graph)]);
  const { width, height } = placed.graph();
  if (graph.nodes.length === 0) return null;
  const at = (id, draw) => {
    const box = placed.node(id);
    return html`<g transform="translate(${box.x - box.width / 2} ${box.y - box.height / 2})">${draw(box)}</g>`;
  };
  return html`<div class="scroll">
    <svg class="graph" viewBox="0 0 ${width} ${height}" style=${{ maxWidth: `${width}px`, minWidth: `${0.65 * width}px` }}>
      <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
        <path d="M0 0 8 4 0 8z" />
      </marker>
      ${graph.frames.map(({ id, title }) =>
        at(
          id,
          (box) => html`<rect class="frame" width=${box.width} height=${box.height} rx="10" />
          <text class="frame-title" x="10" y="16">${title}</text>`,
        ),
      )}
      ${placed.edges().map((edge) => html`<${Edge} edge=${placed.edge(edge)} />`)}
      ${graph.nodes.map(({ id }) => at(id, (box) => contentOf(id, box)))}
    </svg>
  </div>`;
}

export const Box = ({ box, title, caption }) =>
  html`<rect class="box" width=${box.width} height=${box.height} rx="8" />
    <text class="title" x="12" y="21">${title}</text>
    <text class="caption" x="12" y="38">${caption}</text>`;

const byUrgency = [
  "running",
  "failed",
  "crashed",
  "cancelled",
  "pending",
  "succeeded",
  "pruned",
  "skipped",
];
const statusesOf = (step) => byUrgency.filter((status) => step.counts[status]);

/** "98 succeeded, 2 failed". */
export const countsText = (step) =>
  statusesOf(step)
    .map((status) => `${whole(step.counts[status])} ${status}`)
    .join(", ");

function captionOf(step) {
  const [status] = statusesOf(step);
  if (!status) return "no tasks";
  if (step.is_single) {
    if (step.reused) return "reused";
    return status === "succeeded" ? duration(step.seconds) : status;
  }
  if (status === "succeeded") return counted(step.total, step.is_trial ? "trial" : "task");
  return `${whole(step.counts[status])}/${whole(step.total)} ${status}`;
}

/** All the tasks of a step as one box, with a bar that is divided by status. */
function StepBox({ step, box }) {
  let left = 12;
  const segments = statusesOf(step)
    .reverse()
    .map((status) => {
      const width = Math.max(2, ((box.width - 24) * step.counts[status]) / step.total);
      left += width;
      return html`<rect class="segment ${status}" x=${left - width} y="45" width=${width} height="4" />`;
    });
  return html`<g class="step ${statusesOf(step)[0] ?? "skipped"}">
    <title>${step.name}: ${countsText(step) || "no tasks"}</title>
    <${Box} box=${box} title=${step.name} caption=${captionOf(step)} />
    ${step.gpus > 0 && html`<text class="badge" x=${box.width - 10} y="21">${box.width > textWidth(step.name, "600 13px") + 52 && "GPU"}</text>`}
    ${segments}
  </g>`;
}

export function RunGraph({ run }) {
  function contentOf(id, box) {
    const step = run.steps.find(({ name }) => name === id);
    const content = html`<${StepBox} step=${step} box=${box} />`;
    if (reportData) return content;
    const target =
      step.is_single && step.total > 0
        ? href(`${run.run}/${id}`)
        : href(run.run, { tab: "tasks", step: id });
    return html`<a href=${target} aria-label=${id}>${content}</a>`;
  }
  return html`<${Graph} graph=${run.graph} contentOf=${contentOf} />`;
}
