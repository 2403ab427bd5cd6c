/**
 * Has Back and Forward return to where a view was scrolled to. The browser cannot do that by itself,
 * since a view is too short until its data has come.
 */
export function keepScrollPositions() {
  const positions = new Map();
  let wanted;
  const restore = () => wanted !== undefined && scrollTo(0, wanted);
  const markAsVisited = () => history.replaceState({ isVisited: true }, "");
  history.scrollRestoration = "manual";
  markAsVisited();
  addEventListener("hashchange", ({ oldURL, newURL }) => {
    positions.set(oldURL, scrollY);
    wanted = history.state?.isVisited ? positions.get(newURL) : undefined;
    markAsVisited();
    requestAnimationFrame(restore);
  });
  for (const event of ["keydown", "pointerdown", "wheel"]) {
    addEventListener(event, () => {
      wanted = undefined;
    });
  }
  new ResizeObserver(restore).observe(document.body);
}
