import { reportData } from "page/data.js";
import { brief, counted, duration, whole } from "page/format.js";
import { html } from "page/html.js";
import { Card, Empty, Figures, Link, Note, Pager, Status, Table } from "page/parts/basics.js";
import { Chart } from "page/parts/chart.js";
import { Bars } from "page/parts/figures.js";
import { axesOf, isWithin, ParallelCoordinates } from "page/parts/parallel.js";
import { href } from "page/route.js";
import { useState } from "preact/hooks";

const pageSize = 25;
const kinds = {
  pruned: { label: "pruned", colour: "var(--pruned-line)" },
  infeasible: { label: "breaks a constraint", colour: "var(--failed)" },
  succeeded: { label: "finished", colour: "var(--series-0)" },
  best: { label: "best", colour: "var(--series-1)" },
};

const kindOf = ({ status, feasible }) =>
  status === "succeeded" && !feasible ? "infeasible" : status;

/** A series with a dot for each trial that has both an x and a y. Each dot leads to its trial. */
function dots(run, kind, trials, xOf, yOf) {
  const shown = trials
    .filter((trial) => xOf(trial) !== null && yOf(trial) !== null)
    .sort((a, b) => xOf(a) - xOf(b));
  const link = (x, y) => {
    const [nearest] = shown
      .filter((trial) => xOf(trial) === x)
      .sort((a, b) => Math.abs(yOf(a) - y) - Math.abs(yOf(b) - y));
    return href(`${run.run}/${nearest.task}`);
  };
  return { ...kind, x: shown.map(xOf), y: shown.map(yOf), line: false, link: !reportData && link };
}

const dotsByKind = (run, trials, names, xOf, yOf) =>
  names
    .map((name) =>
      dots(
        run,
        kinds[name],
        trials.filter((trial) => kindOf(trial) === name),
        xOf,
        yOf,
      ),
    )
    .filter(({ x }) => x.length > 0);

function History({ run, study, objective }) {
  const { name, maximize } = study.objectives[objective];
  const [xOf, yOf] = [({ number }) => number, ({ scores }) => scores[objective]];
  const { x, y } = dots(
    run,
    {},
    study.trials.filter(({ feasible }) => feasible),
    xOf,
    yOf,
  );
  const better = maximize ? Math.max : Math.min;
  const record = [];
  for (const score of y) record.push(better(score, record.at(-1) ?? score));
  const series = [
    ...dotsByKind(run, study.trials, ["pruned", "infeasible", "succeeded"], xOf, yOf),
    { ...kinds.best, label: "best so far", x, y: record, width: 2, line: "stairs" },
  ];
  return html`<${Chart} title="${name === "score" ? "Score" : name} by trial" series=${series} xLabel="trial" />`;
}

/** A chart for each pair of objectives. */
function Front({ run, study }) {
  const { objectives, trials } = study;
  const label = ({ name, maximize }) => `${name} (${maximize ? "higher" : "lower"} is better)`;
  return objectives.flatMap((across, i) =>
    objectives.map((up, j) => {
      if (j <= i) return null;
      const [xOf, yOf] = [({ scores }) => scores[i], ({ scores }) => scores[j]];
      const onFront = { ...kinds.best, label: "on the front" };
      const series = [
        ...dotsByKind(
          run,
          trials.filter(({ front }) => !front),
          ["infeasible", "succeeded"],
          xOf,
          yOf,
        ),
        dots(
          run,
          onFront,
          trials.filter(({ front }) => front),
          xOf,
          yOf,
        ),
      ];
      return html`<${Chart} title="Pareto front" series=${series} xLabel=${label(across)} yLabel=${label(up)} />`;
    }),
  );
}

function Importances({ study }) {
  const byObjective = Map.groupBy(study.importances, ({ objective }) => objective);
  return [...byObjective].map(
    ([objective, rows]) => html`<figure class="chart">
      <figcaption><strong>Importance for ${objective}</strong></figcaption>
      <${Bars}
        labels=${rows.map(({ hyperparameter }) => hyperparameter)}
        values=${rows.map(({ importance }) => Math.round(100 * importance))}
        unit="%"
      />
    </figure>`,
  );
}

function Reports({ study, front }) {
  const kindOfCurve = ({ task, status }) =>
    front.some((trial) => trial.task === task)
      ? "best"
      : status === "pruned"
        ? status
        : "succeeded";
  const nameOf = (metric) =>
    study.objectives.find((_, i) => metric === `score${i > 0 ? i + 1 : ""}`)?.name ?? metric;
  const byMetric = Map.groupBy(study.curves.toReversed(), ({ metric }) => metric);
  return [...byMetric].map(([metric, curves]) => {
    const series = curves.map((curve) => ({
      colour: kinds[kindOfCurve(curve)].colour,
      label: curve.task,
      width: kindOfCurve(curve) === "best" ? 3 : 1,
      x: curve.x,
      y: curve.y,
    }));
    return html`<${Chart} key=${metric} title="Reported ${nameOf(metric)}" series=${series} xLabel="step" legend=${[kinds.pruned, kinds.succeeded, kinds.best]} />`;
  });
}

export function Study({ run, study, offset = 0, chooser }) {
  const [ranges, setRanges] = useState({});
  const { trials, objectives } = study;
  if (trials.length === 0)
    return html`<${Card}><${Empty} title="No trial of ${study.instance} has started" /><//>`;
  const front = trials.filter((trial) => trial.front);
  const count = (status) => whole(trials.filter((trial) => trial.status === status).length);
  const infeasible = trials.filter((trial) => kindOf(trial) === "infeasible").length;
  const results = [...new Set(trials.flatMap((trial) => Object.keys(trial.results)))];
  const trialLink = ({ task }) => html`<${Link} to="${run.run}/${task}">${task}<//>`;
  const axes = axesOf(study);
  const chosen = trials.filter((trial) => isWithin(trial, axes, ranges));
  const first = offset < chosen.length ? offset : 0;
  const page = chosen.slice(first, first + pageSize);
  const found =
    objectives.length > 1
      ? [["On the front", whole(front.length)]]
      : [
          [objectives[0].maximize ? "Highest score" : "Lowest score", brief(front[0]?.scores[0])],
          ["Best trial", front[0] && trialLink(front[0])],
        ];
  const standing = (trial) =>
    kindOf(trial) === "infeasible"
      ? kinds.infeasible.label
      : trial.front && objectives.length > 1 && "on the front";

  return html`<${Card} title="Study of ${study.instance}" aside=${chooser}>
      <${Figures} of=${[
        ...found,
        ["Finished", count("succeeded")],
        ["Pruned", count("pruned")],
        ["Failed", count("failed")],
        ...(infeasible > 0 ? [["Broke a constraint", whole(infeasible)]] : []),
      ]} />
      <div class="charts">
        <${Front} run=${run} study=${study} />
        ${objectives.map((_, i) => html`<${History} run=${run} study=${study} objective=${i} />`)}
        <${Reports} study=${study} front=${front} />
      </div>
      ${study.total > trials.length && html`<${Note}>These are the best ${whole(trials.length)} of ${counted(study.total, "trial")}.<//>`}
    <//>
    <${Card} title="Hyperparameters" aside="Drag along an axis to choose trials, and click it to undo that">
      <${ParallelCoordinates} trials=${trials} axes=${axes} ranges=${ranges} onRanges=${setRanges} />
      <div class="charts"><${Importances} study=${study} /></div>
    <//>
    <${Card} title="Trials, best first" aside=${`${whole(chosen.length)} of ${whole(study.total)}`}>
      <${Table} rows=${page} columns=${[
        ["Trial", trialLink],
        [
          "Status",
          (trial) =>
            html`<${Status} of=${trial.status} /> <span class="muted">${standing(trial)}</span>`,
        ],
        ...objectives.map(({ name }, i) => [
          name === "score" ? "Score" : name,
          ({ scores }) => brief(scores[i]),
          "number",
        ]),
        ["Time", ({ seconds }) => duration(seconds), "number"],
        ...study.axes.map(({ name }) => [
          name,
          ({ parameters }) => brief(parameters[name]),
          "number",
        ]),
        ...results.map((name) => [name, (trial) => brief(trial.results[name]), "number"]),
      ]} />
      ${!reportData && html`<${Pager} offset=${first} size=${pageSize} shown=${page.length} total=${chosen.length} />`}
    <//>`;
}
