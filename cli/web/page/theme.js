// The system's theme, unless the user has chosen the other.

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

/** A report may be opened where storage is forbidden. */
function storage() {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

function setTheme(theme) {
  root.dataset.theme = theme;
  dispatchEvent(new Event("themechange"));
}

export function applyTheme() {
  const update = () =>
    setTheme(storage()?.getItem("theme") ?? (systemIsDark.matches ? "dark" : "light"));
  systemIsDark.addEventListener("change", update);
  update();
}

export function toggleTheme() {
  const theme = root.dataset.theme === "dark" ? "light" : "dark";
  if (systemIsDark.matches === (theme === "dark")) storage()?.removeItem("theme");
  else storage()?.setItem("theme", theme);
  setTheme(theme);
}

/** A colour that a canvas understands, for one such as `var(--text)`. */
export function resolved(colour) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = colour;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

export const seriesColour = (index) => `var(--series-${index % 8})`;

/** The first is solid. The next twelve are dashes of three lengths, with up to three dots between. */
export function seriesDash(index) {
  if (index === 0) return [];
  const dots = Math.floor((index - 1) / 3) % 4;
  return [[7, 2, 16][(index - 1) % 3], 3, ...Array(dots).fill([1, 3]).flat()];
}

/** A colour and a dash that no other of the first hundred series has. */
export const seriesStyle = (index) => ({
  colour: seriesColour(index),
  dash: seriesDash(Math.floor(index / 8)),
});

const ruler = document.createElement("canvas").getContext("2d");

export function textWidth(text, font) {
  ruler.font = `${font} system-ui`;
  return ruler.measureText(text).width;
}
