import { reportData } from "page/data.js";
import { duration, placeName, whole } from "page/format.js";
import { html } from "page/html.js";
import { Cut, Empty, Link, Meter, Table } from "page/parts/basics.js";
import { countsText } from "page/parts/graph.js";
import { go, href, hrefWith } from "page/route.js";
import { seriesColour } from "page/theme.js";
import { useState } from "preact/hooks";

const percent = (share) => `${100 * share}%`;
const zoomed = (from, to) => hrefWith({ from: from.toFixed(4), to: (to + 1e-4).toFixed(4) });
const stepColour = (run, name) => seriesColour(run.steps.findIndex((step) => step.name === name));

function Ticks({ from, to }) {
  const spacings = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60];
  spacings.push(120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400);
  const spacing =
    spacings.find((each) => (to - from) / each <= 8) ?? Math.ceil((to - from) / 691200) * 86400;
  const ticks = [];
  for (let i = Math.ceil(from / spacing); i * spacing < to; ++i) ticks.push(i * spacing);
  const text = (time) =>
    spacing < 1 && time >= 1 ? `${Number(time.toFixed(3))}s` : duration(time);
  return ticks.map(
    (time) =>
      html`<span class="tick" style=${{ left: percent((time - from) / (to - from)) }}>${time ? text(time) : 0}</span>`,
  );
}

function Bar({ bar, run, timeline: { from, to } }) {
  const left = Math.max(0, (bar.from - from) / (to - from));
  const width = Math.min(1, (bar.to - from) / (to - from)) - left;
  const name = bar.count > 1 ? `${bar.task} and ${whole(bar.count - 1)} more` : bar.task;
  const target = bar.count > 1 ? zoomed(bar.from, bar.to) : href(`${run.run}/${bar.task}`);
  return html`<a
    class="bar ${bar.status}"
    href=${reportData ? undefined : target}
    draggable=${false}
    tabindex=${width > 0.02 ? undefined : -1}
    title="${name}: ${bar.status}, ${duration(bar.to - bar.from)}"
    style=${{ left: percent(left), width: percent(width), backgroundColor: stepColour(run, bar.task.split(".")[0]) }}
  >${width > 0.04 && name}</a>`;
}

/** Lets the user drag across the element that gets `handlers`, to zoom in on that stretch. */
function useDragToZoom({ from, to }) {
  const [drag, setDrag] = useState(null);
  function shareAt({ clientX, currentTarget }) {
    const { left, width } = currentTarget.querySelector(".axis").getBoundingClientRect();
    return Math.min(1, Math.max(0, (clientX - left) / width));
  }
  const span = drag && Math.abs(drag[0] - drag[1]) > 0.005 ? drag.toSorted((a, b) => a - b) : null;
  const handlers = {
    onPointerDown: (event) => event.button === 0 && setDrag([shareAt(event), shareAt(event)]),
    onPointerMove(event) {
      if (!drag) return;
      setDrag(event.buttons ? [drag[0], shareAt(event)] : null);
      if (span) event.currentTarget.setPointerCapture(event.pointerId); // So that it is no click.
    },
    onPointerUp() {
      if (span) go(zoomed(...span.map((share) => from + share * (to - from))));
      setDrag(null);
    },
  };
  return [span, reportData ? {} : handlers];
}

/** A lane for each GPU and for the cores of each executor, and in it a bar for each attempt. */
export function Timeline({ run, timeline }) {
  const [span, handlers] = useDragToZoom(timeline);
  const { from, to, lanes } = timeline;
  if (lanes.length === 0)
    return html`<${Empty} title="Nothing ran in this time">Tasks that were reused from another run take none.<//>`;
  const laneName = ({ executor, host, device }) =>
    placeName(executor, host, device ? `GPU ${device}` : "CPU");
  return html`<div class="timeline" ...${handlers}>
      <div class="axis">
        <${Ticks} from=${from} to=${to} />
        ${span && html`<span class="selection" style=${{ left: percent(span[0]), width: percent(span[1] - span[0]) }} />`}
      </div>
      ${lanes.map(
        (lane) => html`<div class="lane">
          <div>
            <strong title=${laneName(lane)}>${laneName(lane)}</strong>
            <small>busy ${Math.round((100 * lane.busy) / (to - from))}%${lane.peak > 1 && `, up to ${lane.peak} at once`}</small>
          </div>
          <div>
            ${lane.rows.map(
              (bars) => html`<div class="row">
                ${bars.map((bar) => html`<${Bar} bar=${bar} run=${run} timeline=${timeline} />`)}
              </div>`,
            )}
          </div>
        </div>`,
      )}
    </div>
    <ul class="legend">
      ${run.steps.map(({ name }) => html`<li><i class="swatch" style=${{ background: stepColour(run, name) }} />${name}</li>`)}
    </ul>
    <${Cut} shown=${lanes.length} total=${timeline.lane_count} noun="lane" />`;
}

/** Each step's share of the time that all attempts took. */
export function TimeBySteps({ run }) {
  const total = run.steps.reduce((sum, step) => sum + step.seconds, 0);
  const slowest = (step) => ({ tab: "tasks", step: step.name, order: "slowest" });
  return html`<${Table}
    rows=${run.steps.toSorted((a, b) => b.seconds - a.seconds)}
    columns=${[
      ["Step", (step) => html`<${Link} to=${run.run} query=${slowest(step)}>${step.name}<//>`],
      ["Tasks", countsText],
      ["Reused", (step) => step.reused > 0 && whole(step.reused), "number"],
      ["Longest", (step) => duration(step.longest), "number"],
      ["Total", (step) => duration(step.seconds), "number"],
      [
        "Share",
        (step) =>
          html`<${Meter} share=${step.seconds / total} colour=${stepColour(run, step.name)} />`,
        "wide",
      ],
    ]}
  />`;
}
