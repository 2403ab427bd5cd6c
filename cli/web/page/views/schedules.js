import { useAnswer } from "page/data.js";
import { ago, moment } from "page/format.js";
import { html } from "page/html.js";
import {
  Card,
  Cut,
  Empty,
  Facts,
  Link,
  Loaded,
  Problem,
  Status,
  Table,
} from "page/parts/basics.js";

const runLink = (run) => html`<span class="pair"><${Link} to=${run}>${run}<//></span>`;

function timingOf({ after, cron, timezone }) {
  if (!cron) return `After ${after.join(" and ")} ${after.length > 1 ? "have" : "has"} succeeded`;
  return html`<code>${cron}</code>${timezone && ` in ${timezone}`}`;
}

function Schedule({ schedule }) {
  const { name, flow, host, ticks } = schedule;
  return html`<${Card} title=${name}>
    ${
      schedule.is_stalled &&
      html`<${Problem}>cron on ${host} last looked at this schedule ${ago(schedule.last_checked)}. Is it running?<//>`
    }
    <${Facts} of=${[
      ["Flow", html`<${Link} to=${flow}>${flow}<//>`],
      ["When", timingOf(schedule)],
      ["Next", schedule.next && moment(schedule.next)],
      ["Started by", `${schedule.user}@${host}`],
      ["Source", `${schedule.source}, pinned as ${schedule.code.slice(0, 12)}`],
    ]} />
    ${
      ticks.length > 0 &&
      html`<${Table} rows=${ticks} columns=${[
        ["Due", ({ due }) => moment(due)],
        ["Status", ({ status }) => html`<${Status} of=${status} />`],
        ["Run", ({ run }) => run && runLink(run)],
        ["After", ({ after }) => after.map(runLink)],
        ["Note", ({ note }) => note, "wide"],
      ]} />`
    }
    <${Cut} shown=${ticks.length} total=${schedule.tick_count} noun="tick">
      <code>flowrun schedule list --json</code> has them all.
    <//>
  <//>`;
}

export const SchedulesView = () =>
  html`<div class="heading"><h1>Schedules</h1></div>
    <${Loaded} state=${useAnswer("schedules", {}, true)}>${(schedules) =>
      schedules.length === 0
        ? html`<${Card}><${Empty} title="No schedules">Add one with <code>flowrun schedule add FLOW --cron @daily</code>.<//><//>`
        : schedules.map(
            (schedule) => html`<${Schedule} key=${schedule.name} schedule=${schedule} />`,
          )}<//>`;
