import { reportData } from "page/data.js";
import { duration, numberFormat, whole } from "page/format.js";
import { html } from "page/html.js";
import {
  Card,
  Cut,
  Empty,
  Figures,
  Link,
  offsetIn,
  Pager,
  Status,
  Table,
} from "page/parts/basics.js";
import { axesOf, isWithin, ParallelCoordinates } from "page/parts/parallel.js";
import { Front, History, Importances, kindOf, Reports } from "page/parts/study-charts.js";
import { amend, useRoute } from "page/route.js";

const pageSize = reportData ? 200 : 25;

const trialLink = (run, { task }) => html`<${Link} to="${run.run}/${task}">${task}<//>`;

/** What a study has found, and what became of its trials. */
export function StudyOutcome({ run, study: { trials, objectives } }) {
  if (trials.length === 0) return null;
  const front = trials.filter((trial) => trial.front);
  const count = (status) => whole(trials.filter((trial) => trial.status === status).length);
  const infeasible = trials.filter((trial) => kindOf(trial) === "infeasible").length;
  const found =
    objectives.length > 1
      ? [["On the front", whole(front.length)]]
      : [
          [
            objectives[0].maximize ? "Highest score" : "Lowest score",
            numberFormat(trials.map(({ scores }) => scores[0]))(front[0]?.scores[0]),
          ],
          ["Best trial", front[0] && trialLink(run, front[0])],
        ];
  return html`<${Figures} of=${[
    ...found,
    ["Finished", count("succeeded")],
    ["Pruned", count("pruned")],
    ["Failed", count("failed")],
    ...(infeasible > 0 ? [["Broke a constraint", whole(infeasible)]] : []),
  ]} />`;
}

export function Study({ run, study, chooser }) {
  const { all, query } = useRoute();
  const { trials, objectives } = study;
  if (trials.length === 0)
    return html`<${Card}><${Empty} title="No trial of ${study.instance} has started" /><//>`;
  const front = trials.filter((trial) => trial.front);
  const results = [...new Set(trials.flatMap((trial) => Object.keys(trial.results)))];
  // A report has several studies, so the names of their options tell them apart.
  const offsetName = `offset ${study.instance}`;
  const rangeName = (axis) => `range ${study.instance} ${axis.name}`;
  const axes = axesOf(study).map((axis) => {
    const range = all.getAll(rangeName(axis)).map(Number).map(axis.shareAt);
    return range[0] <= range[1] ? { ...axis, range } : axis;
  });
  const setRange = (axis, range) =>
    amend({ [rangeName(axis)]: range?.map(axis.positionAt), [offsetName]: "" });
  const chosen = trials.filter((trial) => isWithin(trial, axes));
  const offset = offsetIn(query, offsetName);
  const first = offset < chosen.length ? offset : 0;
  const page = chosen.slice(first, first + pageSize);
  const standing = (trial) =>
    kindOf(trial) === "infeasible"
      ? "breaks a constraint"
      : trial.front && objectives.length > 1 && "on the front";

  return html`<${Card} title="Study of ${study.instance}" aside=${chooser}>
      <${StudyOutcome} run=${run} study=${study} />
      <div class="charts">
        <${Front} run=${run} study=${study} />
        ${objectives.map((_, i) => html`<${History} run=${run} study=${study} objective=${i} />`)}
        <${Reports} study=${study} front=${front} />
      </div>
      <${Cut} shown=${trials.length} total=${study.total} noun="trial">They are the best.<//>
    <//>
    <${Card} title="Hyperparameters" aside="To choose trials, drag along an axis, or Tab to its ends and use the arrows. A click undoes it.">
      <${ParallelCoordinates} trials=${trials} axes=${axes} onRange=${setRange} />
      <div class="charts"><${Importances} study=${study} /></div>
    <//>
    <${Card} title="Trials, best first" aside=${axes.some(({ range }) => range) && `${whole(chosen.length)} of ${whole(trials.length)} are chosen`}>
      <${Table} rows=${page} columns=${[
        ["Trial", (trial) => trialLink(run, trial)],
        [
          "Status",
          (trial) =>
            html`<${Status} of=${trial.status} /> <span class="muted">${standing(trial)}</span>`,
        ],
        ...objectives.map(({ name }, i) => [
          name === "score" ? "Score" : name,
          ({ scores }) => scores[i],
          "number",
        ]),
        ["Time", ({ seconds }) => duration(seconds), "number"],
        ...study.axes.map(({ name }) => [
          name,
          ({ parameters }) =>
            typeof parameters[name] === "boolean" ? String(parameters[name]) : parameters[name],
          "number",
        ]),
        ...results.map((name) => [name, (trial) => trial.results[name], "number"]),
      ]} />
      <${Pager} name=${offsetName} offset=${first} size=${pageSize} shown=${page.length} total=${chosen.length} />
    <//>`;
}
