import { brief, extent } from "page/format.js";
import { html } from "page/html.js";
import { More, Note } from "page/parts/basics.js";
import { plot } from "page/parts/plot.js";
import { go, toggled, useOption } from "page/route.js";
import { seriesStyle } from "page/theme.js";
import { useEffect, useRef, useState } from "preact/hooks";

const mostNamed = 5;
const entryOf = ({ group, label }) => group ?? label;
const rangeOf = (values) => extent(values.filter(Number.isFinite));

/** The curves that go so much higher than most that they flatten them, as a diverged loss does. */
function outliersAmong(series) {
  const topOf = ({ y }) => rangeOf(y)[1];
  const curves = series.filter((each) => !each.group && each.line === undefined && topOf(each) > 0);
  const usual = curves.map(topOf).sort((a, b) => a - b)[(curves.length - 1) >> 1];
  return curves.filter((each) => topOf(each) > 10 * usual);
}

/** Groups of curves that have the same points, as a reused task's has with its original's. */
const twinsAmong = (series) =>
  [
    ...Map.groupBy(
      series.filter(({ width, y }) => !width && y.some(Number.isFinite)),
      ({ x, y, line }) => JSON.stringify([x, y, line]),
    ).values(),
  ].filter(({ length }) => length > 1);

/** Each twin is wider than those that are drawn over it. */
function withTwinsShowing(series, twins) {
  const widths = new Map(
    twins.flatMap((same) =>
      same.map((each, i) => [each, Math.min(12, 1.75 + 3 * (same.length - 1 - i))]),
    ),
  );
  return series.map((each) => (widths.has(each) ? { ...each, width: widths.get(each) } : each));
}

function NotFinite({ series }) {
  const places = series.flatMap(({ label, x, y }) => {
    const first = y.findIndex((value) => !Number.isFinite(value));
    return first < 0 ? [] : [`${label}, first at ${brief(x[first])}`];
  });
  return (
    places.length > 0 &&
    html`<${Note}>NaN or infinite, and so not drawn: ${places.slice(0, mostNamed).join("; ")}<${More} count=${places.length - mostNamed} />.<//>`
  );
}

const Sample = ({ series: { colour, dash, line } }) =>
  html`<svg viewBox="0 0 30 10" style=${{ color: colour }}>
    ${line === false ? html`<circle cx="15" cy="5" r="4" />` : html`<path d="M0 5H30" stroke-dasharray=${dash.join(" ")} />`}
  </svg>`;

/** What is hidden in one chart is hidden in all charts of the view. */
function Legend({ series, hidden, onHidden }) {
  const entries = new Map(series.map((each) => [entryOf(each), each]));
  const names = [...entries.keys()];
  const elsewhere = hidden.filter((name) => !entries.has(name));
  const hidesAny = elsewhere.length < hidden.length;
  const isolate = (name) => onHidden([...elsewhere, ...names.filter((other) => other !== name)]);
  const entry = (name) => html`<li key=${name}>
    <button type="button" role="switch" aria-checked=${!hidden.includes(name)} title="Show or hide"
      onClick=${() => onHidden(toggled(hidden, name))}><${Sample} series=${entries.get(name)} />${name}</button>
    <button type="button" class="only" aria-label="Only ${name}" onClick=${() => isolate(name)} />
  </li>`;
  return (
    (names.length > 1 || hidesAny) &&
    html`<ul class="legend">
      ${names.map(entry)}
      ${hidesAny && html`<li><button type="button" class="all" onClick=${() => onHidden(elsewhere)}>Show all</button></li>`}
    </ul>`
  );
}

/**
 * Each series is {label, x, y}, and may have a `colour`, a `dash`, a `width`, a `link(x, y)`, and a
 * `line` that is false or "stairs". Those with the same `group` share an entry of the legend.
 */
export function Chart({ title, series: given, xLabel, yLabel, children }) {
  const name = [title, xLabel, yLabel].filter(Boolean).join(" ");
  const [hidden, setHidden] = useOption("hide");
  const [[scale], setScale] = useOption(`scale ${name}`);
  const [ends, setZoom] = useOption(`zoom ${name}`);
  const [point, setPoint] = useState(null);
  const holder = useRef();

  const all = given.map((each, i) => ({
    ...(each.colour ? { dash: [] } : seriesStyle(i)),
    ...each,
  }));
  const shown = all.filter((each) => !hidden.includes(entryOf(each)));
  const outliers = outliersAmong(shown).map(entryOf);
  const twins = twinsAmong(shown);
  const series = withTwinsShowing(shown, twins);
  const [low, high] = rangeOf(series.flatMap(({ y }) => y));
  const mayBeLog = low > 0 && high > low;
  const isLog = mayBeLog && (scale ? scale === "log" : high > 1e4 * low);
  const zoom = Number(ends[0]) < Number(ends[1]) ? ends.map(Number) : undefined;

  useEffect(() => {
    if (low > high) return;
    let erase;
    function draw() {
      erase?.();
      erase = plot(holder.current, {
        series,
        xLabel,
        yLabel,
        isLog,
        zoom,
        onPoint: setPoint,
        onZoom: setZoom,
      });
    }
    draw();
    addEventListener("themechange", draw);
    return () => {
      removeEventListener("themechange", draw);
      erase();
    };
  }, [JSON.stringify([series, isLog, zoom])]);

  const pointed = point && series[point[0]];
  return html`<figure class="chart">
    <figcaption>
      <strong>${title}</strong>
      <output>${pointed && `${pointed.label}: ${brief(point[2], 7)} at ${brief(point[1], 7)}`}</output>
      ${zoom && html`<button type="button" class="small" onClick=${() => setZoom([])}>zoom out</button>`}
      ${
        mayBeLog &&
        html`<button type="button" class="small" aria-pressed=${isLog} onClick=${() => setScale(isLog ? "linear" : "log")}>log</button>`
      }
    </figcaption>
    <div
      ref=${holder}
      role="img"
      aria-label=${`${title ?? "A chart"}, ${low > high ? "with no values" : `from ${brief(low)} to ${brief(high)}`}`}
      onClick=${() => pointed?.link && go(pointed.link(point[1], point[2]))}
      onDblClick=${() => setZoom([])}
    />
    <${Legend} series=${all} hidden=${hidden} onHidden=${setHidden} />
    ${
      outliers.length > 0 &&
      html`<${Note}>Far above the rest: ${outliers.join(", ")}.${" "}
        <button type="button" class="small" onClick=${() => setHidden([...hidden, ...outliers])}>Hide</button><//>`
    }
    ${twins.map((same) => html`<${Note}>The same curve: ${same.map(({ label }) => label).join(", ")}.<//>`)}
    <${NotFinite} series=${shown} />
    ${children}
  </figure>`;
}
