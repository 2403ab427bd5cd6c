import { moment } from "page/format.js";
import { html } from "page/html.js";
import { Brand, Card, Cut, StepCuts, ThemeButton } from "page/parts/basics.js";
import { ReportItems } from "page/parts/content.js";
import { Study } from "page/parts/study.js";
import { Overview, Provenance, RunHeading } from "page/parts/summary.js";
import { TaskTable } from "page/parts/task-table.js";
import { TimeBySteps, Timeline } from "page/parts/timeline.js";
import { useLayoutEffect } from "preact/hooks";

/** A whole run on one page, from what html.cpp gathered. */
export function Report({ data: { run, items, curves, studies, timeline, tasks, written } }) {
  useLayoutEffect(() => {
    document.title = `${run.run} · flowrun report`;
  }, []);
  const countOf = (rows, name) => rows.filter(({ step }) => step === name).length;
  const taskCuts = run.steps
    .filter(({ is_trial }) => !is_trial)
    .map(({ name, total }) => ({ step: name, shown: countOf(tasks, name), total }));
  const studyCuts = [
    ...new Map(studies.map(({ step, instance_count }) => [step, instance_count])),
  ].map(
    ([step, total]) =>
      html`<${Cut} shown=${countOf(studies, step)} total=${total} noun="instance" of=${step} />`,
  );
  return html`<header class="top">
      <${Brand} /><span class="trail">Report, written ${moment(written)}</span><${ThemeButton} />
    </header>
    <main>
      <${RunHeading} run=${run} />
      <${Overview} run=${run} metrics=${curves} />
      ${items.tasks.map((task) => html`<${ReportItems} task=${task} />`)}
      <${StepCuts} of=${items.cuts} />
      ${studies.map((study) => html`<${Study} run=${run} study=${study} />`)}
      ${studyCuts}
      <${Card} title="Timeline"><${Timeline} run=${run} timeline=${timeline} /><${TimeBySteps} run=${run} /><//>
      ${
        tasks.length > 0 &&
        html`<${Card} title="Tasks" aside=${studies.length > 0 && "Trials are listed with their study"}>
          <${TaskTable} tasks=${tasks} /><${StepCuts} of=${taskCuts} />
        <//>`
      }
      <${Provenance} run=${run} />
    </main>`;
}
