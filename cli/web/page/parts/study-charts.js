import { reportData } from "page/data.js";
import { html } from "page/html.js";
import { Cut } from "page/parts/basics.js";
import { Chart } from "page/parts/chart.js";
import { Bars } from "page/parts/figures.js";
import { href } from "page/route.js";

const kinds = {
  pruned: { label: "pruned", colour: "var(--pruned-line)" },
  infeasible: { label: "breaks a constraint", colour: "var(--series-3)" },
  succeeded: { label: "finished", colour: "var(--series-0)" },
  best: { label: "best", colour: "var(--series-1)" },
};

export const kindOf = ({ status, feasible }) =>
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

export function History({ run, study, objective }) {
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
export function Front({ run, study }) {
  const { objectives, trials } = study;
  const label = ({ name, maximize }) => `${name} (${maximize ? "higher" : "lower"} is better)`;
  return objectives.flatMap((across, i) =>
    objectives.map((up, j) => {
      if (j <= i) return null;
      const [xOf, yOf] = [({ scores }) => scores[i], ({ scores }) => scores[j]];
      const onFront = { ...kinds.best, label: "on the front", width: 5 };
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

export function Importances({ study }) {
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

export function Reports({ study, front }) {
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
      group: kinds[kindOfCurve(curve)].label,
      label: curve.task,
      width: kindOfCurve(curve) === "best" ? 3 : 1,
      x: curve.x,
      y: curve.y,
    }));
    return html`<${Chart} key=${metric} title="Reported ${nameOf(metric)}" series=${series} xLabel="step">
      <${Cut} shown=${study.trials_with_curves} total=${study.total} noun="trial">They are taken evenly from all ranks.<//>
    <//>`;
  });
}
