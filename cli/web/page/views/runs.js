import { useAnswer } from "page/data.js";
import { ago, duration, isScore, moment, runSeconds, scoreFormat } from "page/format.js";
import { html } from "page/html.js";
import {
  Card,
  Choice,
  Empty,
  Link,
  Loaded,
  More,
  offsetIn,
  Pager,
  Status,
  Table,
  Tags,
  withinRun,
} from "page/parts/basics.js";
import { go, href, hrefWith, toggled, useOption } from "page/route.js";

const statuses = ["running", "succeeded", "failed", "cancelled", "crashed"];
const pageSize = 50;
const mostCompared = 8;
const mostScores = 2;

/** Keeps what is being typed while the list is refreshed, until the URL changes. */
const Field = ({ name, label, hint, value }) =>
  html`<input type="search" key=${value} aria-label=${label} placeholder=${hint} defaultValue=${value}
    onChange=${(event) => go(hrefWith({ [name]: event.target.value.trim(), offset: "" }))} />`;

/** A new condition starts at each name that a relation follows, so a value may hold spaces. */
const conditionsIn = (text = "") =>
  text
    .split(/\s+(?=['"]?[\w./-]+\s*(?:[<>]|!?=))/)
    .map((each) => each.replace(/^(['"])(.*)\1$/, "$2").replace(/\s*([<>!=]+)\s*/, "$1"));

const scoresIn = (runs) => runs.flatMap(({ results }) => results.filter(isScore));

function Order({ runs, query: { sort = "", reverse = "" } }) {
  const names = new Set([...scoresIn(runs).map(withinRun), sort].filter(Boolean));
  const choice = (name, isReversed, text) => [JSON.stringify([name, isReversed ? "1" : ""]), text];
  const choices = [
    choice("", false, "Newest first"),
    choice("", true, "Oldest first"),
    ...[...names].flatMap((name) => [
      choice(name, false, `Highest ${name}`),
      choice(name, true, `Lowest ${name}`),
    ]),
  ];
  function choose(chosen) {
    const [name, isReversed] = JSON.parse(chosen);
    go(hrefWith({ sort: name, reverse: isReversed, offset: "" }));
  }
  return html`<${Choice} label="Order" value=${choice(sort, reverse)[0]} choices=${choices} onChoose=${choose} />`;
}

function Filters({ flow, answer, query, selected }) {
  const flows = answer?.flows ?? [flow].filter(Boolean);
  const chooseFlow = (chosen) => go(hrefWith({ offset: "", sort: "", reverse: "" }, chosen));
  return html`<div class="toolbar">
    <${Choice} label="Flow" value=${flow} choices=${[["", "All flows"], ...flows]} onChoose=${chooseFlow} />
    <${Choice} label="Status" name="status" value=${query.status} choices=${[["", "Any status"], ...statuses]} />
    <${Field} name="parameter" label="Conditions" hint="epochs=3 rate<0.01 join/score>0.9" value=${query.parameter} />
    <${Field} name="tag" label="Tag" hint="Tag" value=${query.tag} />
    <${Order} runs=${answer?.runs ?? []} query=${query} />
    <button type="button" class="primary" disabled=${selected.length < 2} title="Select two runs or more"
      onClick=${() => go(href("", { compare: selected }))}>
      Compare${selected.length > 0 && ` ${selected.length}`}
    </button>
  </div>`;
}

/** Those that set the run apart from others of its flow come first, since the cell is cut short. */
function tellingParameters(run, runs) {
  const siblings = runs.filter(({ flow }) => flow === run.flow);
  const varies = ({ name, digest }) =>
    siblings.some(({ parameters }) =>
      parameters.some((other) => other.name === name && other.digest !== digest),
    );
  return run.parameters.toSorted((a, b) => varies(b) - varies(a));
}

function RunTable({ runs, sort, selected, onSelect }) {
  function checkbox({ run }) {
    const isOn = selected.includes(run);
    return html`<input type="checkbox" aria-label="Select ${run}" checked=${isOn}
      disabled=${!isOn && selected.length === mostCompared}
      onChange=${() => onSelect(toggled(selected, run))} />`;
  }
  const pair = ({ name, preview }) =>
    html`<span class="pair"><span class="muted">${name}</span> <code>${preview}</code></span>`;
  const format = scoreFormat(scoresIn(runs));
  function scores(run) {
    const all = scoresIn([run]).sort((a, b) => (withinRun(b) === sort) - (withinRun(a) === sort));
    const shown = all
      .slice(0, mostScores)
      .map((score) => pair({ name: withinRun(score), preview: format(score) }));
    return all.length > 0 && html`${shown}<${More} count=${all.length - mostScores} />`;
  }
  const status = (run) => html`<${Status} of=${run.status} />
    ${run.resumed_by.slice(0, 1).map((later) => html`<span class="tag">resumed as <${Link} to=${later.run}>${later.run.replace(`${run.flow}/`, "run ")}<//></span>`)}`;
  return html`<${Table} rows=${runs} columns=${[
    ["", checkbox],
    [
      "Run",
      (run) => html`<${Link} to=${run.run}>${run.run}<//> <${Tags} of=${run.tags} />`,
      "strong named",
    ],
    ["Status", status, "standing"],
    ["Started", (run) => html`<time title=${moment(run.started)}>${ago(run.started)}</time>`],
    ["Time", (run) => duration(runSeconds(run)), "number minor"],
    ["User", (run) => run.user, "minor"],
    ["Results", scores, "scored"],
    ["Parameters", (run) => tellingParameters(run, runs).map(pair), "wide clipped"],
  ]} />`;
}

const NoRuns = ({ answer }) =>
  answer.flows.length === 0
    ? html`<${Empty} title="No runs yet">
        Start one with <code>flowrun fanout</code>, and it will appear here. The store is <code>${answer.store}</code>.
      <//>`
    : html`<${Empty} title="No run matches these filters">
        In a condition, a result is named with its task, such as <code>join/score</code>. <a href="#/">Show all runs</a><//>`;

export function RunsView({ route: { address: flow, query } }) {
  const [selected, setSelected] = useOption("select");
  const offset = offsetIn(query);
  const { status, tag, sort, reverse } = query;
  const state = useAnswer(
    "runs",
    { flow, status, tag, where: conditionsIn(query.parameter), sort, reverse, offset },
    true,
  );
  return html`<div class="heading"><h1>${flow || "Runs"}</h1><p>${state.data?.store}</p></div>
    <${Filters} flow=${flow} answer=${state.data} query=${query} selected=${selected} />
    <${Loaded} state=${state}>${(answer) => html`<${Card}>
      ${
        answer.runs.length === 0
          ? html`<${NoRuns} answer=${answer} />`
          : html`<${RunTable} runs=${answer.runs} sort=${sort} selected=${selected} onSelect=${setSelected} />
          <${Pager} offset=${offset} size=${pageSize} shown=${answer.runs.length} hasMore=${answer.has_more} />`
      }
    <//>`}<//>`;
}
