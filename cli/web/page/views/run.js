import { useAnswer } from "page/data.js";
import { html } from "page/html.js";
import {
  Card,
  Choice,
  Cut,
  Empty,
  Loaded,
  LoadedView,
  offsetIn,
  Pager,
  StepCuts,
} from "page/parts/basics.js";
import { ReportItems } from "page/parts/content.js";
import { Study, StudyOutcome } from "page/parts/study.js";
import { Overview, Provenance, RunHeading } from "page/parts/summary.js";
import { TaskTable } from "page/parts/task-table.js";
import { TimeBySteps, Timeline } from "page/parts/timeline.js";
import { href, hrefWith } from "page/route.js";
import { BranchesTab, branchingFrames } from "page/views/branches.js";
import { CodeTab } from "page/views/code.js";

const isLive = (run) => run.status === "running";
const studiesOf = (run) => run.steps.filter((step) => step.is_trial).map((step) => step.name);
const useAboutRun = (topic, run, query) =>
  useAnswer(topic, { address: run.run, ...query }, isLive(run));

function StudyCard({ run, step }) {
  const more = html`<a href=${href(run.run, { tab: "study", step })}>All trials</a>`;
  return html`<${Loaded} state=${useAboutRun("study", run, { step })}>${(study) =>
    html`<${Card} title="Study of ${study.instance}" aside=${more}><${StudyOutcome} run=${run} study=${study} /><//>`}<//>`;
}

function OverviewTab({ run }) {
  const { data } = useAboutRun("curves", run);
  return html`<${Overview} run=${run} metrics=${data} />
    ${studiesOf(run).map((step) => html`<${StudyCard} key=${step} run=${run} step=${step} />`)}
    <${Provenance} run=${run} />`;
}

function TasksTab({ run, query: { step, status, order, ...query } }) {
  const offset = offsetIn(query);
  const statuses = new Set(run.steps.flatMap(({ counts }) => Object.keys(counts)));
  if (status) statuses.add(status);
  return html`<div class="toolbar">
      <${Choice} label="Step" name="step" value=${step} choices=${[["", "All steps"], ...run.steps.map(({ name }) => name)]} />
      <${Choice} label="Status" name="status" value=${status} choices=${[["", "Any status"], ...statuses]} />
      <${Choice} label="Order" name="order" value=${order} choices=${[["", "In the flow's order"], ["slowest", "Slowest first"]]} />
    </div>
    <${Loaded} state=${useAboutRun("tasks", run, { step, status, order, offset })}>${({
      tasks,
      total,
    }) => html`<${Card}>
      ${
        total === 0
          ? html`<${Empty} title="No task matches these filters" />`
          : html`<${TaskTable} tasks=${tasks} /><${Pager} offset=${offset} size=${50} shown=${tasks.length} total=${total} />`
      }
    <//>`}<//>`;
}

function TimelineTab({ run, query: { from, to } }) {
  const aside = to
    ? html`<a class="button" href=${hrefWith({ from: "", to: "" })}>Show the whole run</a>`
    : "Drag to zoom";
  return html`<${Card} title="Attempts by executor and GPU" aside=${aside}>
      <${Loaded} state=${useAboutRun("timeline", run, { from, to })}>${(timeline) => html`<${Timeline} run=${run} timeline=${timeline} />`}<//>
    <//>
    <${Card} title="Where the time went"><${TimeBySteps} run=${run} /><//>`;
}

function StudyTab({ run, query }) {
  const steps = studiesOf(run);
  const step = query.step ?? steps[0];
  const instance = query.instance?.startsWith(`${step}.`) ? query.instance : undefined;
  const chooser = (study) => html`
    ${steps.length > 1 && html`<${Choice} label="Study" name="step" value=${step} choices=${steps} />`}
    ${study.instances.length > 1 && html`<${Choice} label="Branch" name="instance" value=${study.instance} choices=${study.instances} />`}
    <${Cut} shown=${study.instances.length} total=${study.instance_count} noun="choice" />`;
  return html`<${Loaded} state=${useAboutRun("study", run, { step, instance })}>${(study) =>
    html`<${Study} key=${study.instance} run=${run} study=${study} chooser=${chooser(study)} />`}<//>`;
}

function ReportTab({ run }) {
  return html`<${Loaded} state=${useAboutRun("items", run)}>${(answer) =>
    answer.tasks.length === 0
      ? html`<${Card}><${Empty} title="No step has added to the report">
          Give <code>task.keep</code> text, tables, images and charts from <code>flowrun.report</code> in Python,
          ${" "}or from <code>${"<flowrun/report.hpp>"}</code> in C++.
        <//><//>`
      : html`${answer.tasks.map((task) => html`<${ReportItems} key=${task.task} task=${task} />`)}<${StepCuts} of=${answer.cuts} />`}<//>`;
}

const tabsOf = (run) =>
  [
    ["", "Overview", OverviewTab],
    ["tasks", "Tasks", TasksTab],
    ["timeline", "Timeline", TimelineTab],
    branchingFrames(run).length > 0 && ["branches", "Branches", BranchesTab],
    studiesOf(run).length > 0 && ["study", "Study", StudyTab],
    ["report", "Report", ReportTab],
    ["code", "Code", CodeTab],
  ].filter(Boolean);

export function RunView({ route: { parts, query } }) {
  const state = useAnswer("run", { address: parts.slice(0, 2).join("/") }, isLive);
  return html`<${LoadedView} state=${state}>${(run) => {
    const tabs = tabsOf(run);
    const [current, , Tab] = tabs.find(([name]) => name === query.tab) ?? tabs[0];
    return html`<${RunHeading} run=${run} />
      <nav class="tabs" aria-label="Views of the run">
        ${tabs.map(([tab, label]) => html`<a href=${href(run.run, { tab })} aria-current=${tab === current ? "page" : undefined}>${label}</a>`)}
      </nav>
      <${Tab} run=${run} query=${query} />`;
  }}<//>`;
}
