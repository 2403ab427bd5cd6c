export const whole = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A number to a few digits, but all of those before the point. Anything else stays as it is. */
export function brief(value, digits = 5) {
  if (typeof value !== "number") return String(value ?? "");
  const magnitude = Math.abs(value);
  if (magnitude >= 10 ** digits && magnitude < 2 ** 53) return String(Math.round(value));
  const rounded = Number(value.toPrecision(digits));
  return value !== 0 && (magnitude < 1e-4 || magnitude >= 2 ** 53)
    ? rounded.toExponential()
    : `${rounded}`;
}

/**
 * `brief` for numbers that are seen together. They get the digits that tell them from each other,
 * and 0.999999 from 1.
 */
export function numberFormat(values, leastDigits = 5) {
  const sorted = [...new Set(values.filter(Number.isFinite))].sort((a, b) => a - b);
  const neighbours = new Map(sorted.map((value, i) => [value, [sorted[i - 1], sorted[i + 1]]]));
  return (value) => {
    const isUnclear = (digits) =>
      neighbours.get(value)?.some((other) => brief(other, digits) === brief(value, digits));
    let digits = leastDigits;
    const looksWhole = (digits) => value % 1 !== 0 && brief(value, digits) % 1 === 0;
    while (digits < 7 && looksWhole(digits)) ++digits;
    while (digits < 17 && isUnclear(digits)) ++digits;
    return brief(value, digits);
  };
}

/** Whether an artifact is a number. */
export const isScore = ({ type }) => /^[fiu]\d+$/.test(type);

/** `numberFormat` for such artifacts. An integer may have more digits than JavaScript's numbers. */
export function scoreFormat(scores, leastDigits) {
  const format = numberFormat(
    scores.map(({ preview }) => Number(preview)),
    leastDigits,
  );
  return ({ type, preview }) =>
    type.startsWith("f") && Number.isFinite(Number(preview)) ? format(Number(preview)) : preview;
}

/** "train.1 (0.001)". */
export const taskLabel = ({ task, items }) => (items ? `${task} (${items})` : task);

export function duration(seconds) {
  if (seconds === undefined || seconds === null) return "";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)}s`;
  const [large, small, count] = seconds < 3599.5 ? ["m", "s", seconds] : ["h", "m", seconds / 60];
  const rounded = Math.round(count);
  return `${Math.floor(rounded / 60)}${large}${String(rounded % 60).padStart(2, "0")}${small}`;
}

export function size(bytes) {
  if (bytes === undefined) return "";
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${unit}`;
}

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function ago(iso) {
  const seconds = (Date.now() - new Date(iso)) / 1000;
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, each]) => seconds >= each) ?? [];
  return unit ? `${counted(Math.floor(seconds / length), unit)} ago` : "just now";
}

/** How long a run has taken by `now`, if it has not ended. */
export const runSeconds = (run, now = Date.now()) =>
  (new Date(run.finished ?? now) - new Date(run.started)) / 1000;

/** "local · GPU 0". */
export const placeName = (executor, machine, device) =>
  [executor, machine.replaceAll(" ", ", "), device].filter(Boolean).join(" · ");

export function placeOf(attempt) {
  if (!attempt) return "";
  const gpus = attempt.devices.length > 0 && `GPU ${attempt.devices.join(", ")}`;
  return placeName(attempt.executor, attempt.machine, gpus);
}

/** `Math.min` and `Math.max`, for more numbers than a call can take. */
export const extent = (numbers) =>
  numbers.reduce(([low, high], n) => [Math.min(low, n), Math.max(high, n)], [Infinity, -Infinity]);
