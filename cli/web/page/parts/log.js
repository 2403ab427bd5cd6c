import { ask, downloadUrl, useAnswer } from "page/data.js";
import { size } from "page/format.js";
import { html } from "page/html.js";
import { Card, Choice, Empty, Loaded } from "page/parts/basics.js";
import { amend } from "page/route.js";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const moveTo = (place) => amend({ from: "", until: "", hit: "", ...place });
const isAtEnd = ({ from, until, hit }) => !from && !until && !hit;

function marked(text, wanted) {
  if (!wanted) return text;
  const pattern = new RegExp(`(${wanted.replace(/\W/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, i) => (i % 2 ? html`<mark>${part}</mark>` : part));
}

function LogText({ log, query, isLive }) {
  const box = useRef();
  const follows = isAtEnd(query);
  useLayoutEffect(() => {
    const pre = box.current;
    const hit = query.hit && pre.querySelector("span mark");
    if (hit) pre.scrollTop = hit.offsetTop - pre.clientHeight / 3;
    else pre.scrollTop = query.from ? 0 : pre.scrollHeight;
  }, [log.begin, log.before_hit.length, query.hit]);
  useLayoutEffect(() => {
    if (follows) box.current.scrollTop = box.current.scrollHeight;
  }, [log.end, follows]);
  // Scrolling up pins the window, which would otherwise slide on with each new line.
  function onScroll({ target }) {
    const isAtBottom = target.scrollHeight - target.scrollTop - target.clientHeight < 8;
    if (isLive && follows && !isAtBottom) moveTo({ from: log.begin });
  }
  return html`<pre class="log" tabindex="0" ref=${box} onScroll=${onScroll}
    >${marked(log.before_hit, query.find)}<span>${marked(log.text, query.find)}</span></pre>`;
}

function Search({ source, query }) {
  const [miss, setMiss] = useState("");
  async function search(event) {
    event.preventDefault();
    const find = event.target.elements.find.value;
    const after = find === query.find ? query.hit : undefined;
    const { hit } = find ? await ask("search", { ...source, find, after }) : {};
    setMiss(hit === null ? `No ${after ? "further " : ""}match` : "");
    if (hit !== null) moveTo({ find, hit });
  }
  return html`<form onSubmit=${(event) => search(event).catch((error) => setMiss(error.message))}>
    <output>${miss}</output>
    <input type="search" name="find" aria-label="Find in the log" placeholder="Find in the log" defaultValue=${query.find} />
  </form>`;
}

function Position({ log, query, isLive }) {
  const button = (label, to, isOn) =>
    html`<button type="button" disabled=${!isOn} onClick=${() => moveTo(to)}>${label}</button>`;
  return html`<nav class="pager" aria-label="Place in the log">
    <span>From ${size(log.begin)} of ${size(log.size)}</span>
    <input type="range" aria-label="Place in the log" max=${log.size} key=${log.begin}
      defaultValue=${log.begin} onChange=${(event) => moveTo({ from: event.target.value })} />
    ${button("Start", { from: 0 }, log.begin > 0)} ${button("Earlier", { until: log.begin }, log.begin > 0)}
    ${button("Later", { from: log.end }, log.end < log.size)} ${button(isLive ? "Follow" : "End", {}, !isAtEnd(query))}
  </nav>`;
}

/** One window on a log of any size. At the end, it follows what a running task prints. */
export function Log({ task, query }) {
  const { attempt = task.attempts, rank, from, until, hit } = query;
  const source = { address: task.address, attempt, rank };
  const state = useAnswer("log", { ...source, from, until, hit }, task.is_live);
  const attempts = task.history.map(({ number }) => [number, `Attempt ${number}`]);
  const ranks = Array.from({ length: task.asked.nodes }, (_, each) => [each, `Rank ${each}`]);
  const aside = html`
    ${ranks.length > 1 && html`<${Choice} label="Rank" value=${rank} choices=${[["", "All ranks"], ...ranks]} onChoose=${(chosen) => moveTo({ rank: chosen })} />`}
    ${attempts.length > 1 && html`<${Choice} label="Attempt" value=${attempt} choices=${attempts} onChoose=${(chosen) => moveTo({ attempt: chosen })} />`}
    ${
      state.data?.size > 0 &&
      html`<${Search} source=${source} query=${query} />
      <a class="button" href=${downloadUrl({ ...source, format: "log" })}>Download</a>`
    }`;
  return html`<${Card} title="Log" aside=${aside}>
    <${Loaded} state=${state}>${(log) =>
      log.size === 0
        ? html`<${Empty} title=${task.is_live ? "Nothing printed yet" : "It printed nothing"} />`
        : html`<${LogText} log=${log} query=${query} isLive=${task.is_live} />
          ${(log.end - log.begin < log.size || !isAtEnd(query)) && html`<${Position} log=${log} query=${query} isLive=${task.is_live} />`}`}<//>
  <//>`;
}
