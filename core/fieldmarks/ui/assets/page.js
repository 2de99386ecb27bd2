// What Streamlit has no setting for. It is installed once for each tab.
window.fieldmarks ??= (() => {
  // Streamlit adds a history entry for each change of the address, and one action can make several.
  // Only the first after an action is added; the others, and those that a page makes by itself, replace it.
  let hasActed = false;
  for (const kind of ["pointerdown", "click", "keydown", "input"]) {
    addEventListener(kind, () => { hasActed = true; }, true);
  }
  addEventListener("popstate", () => { hasActed = false; }, true);
  const push = history.pushState;
  history.pushState = (...entry) => {
    // The wait for a study leads on by itself, so going back to it would be a trap.
    const isWait = new URLSearchParams(location.search).has("opening");
    (hasActed && !isWait ? push : history.replaceState).apply(history, entry);
    hasActed = false;
  };

  // The second click of a double click would hit whichever button or tile has moved under the pointer.
  const clickedOnce = ".stButton button, .stFormSubmitButton button, .stDownloadButton button, a.tile";
  addEventListener("click", (event) => {
    if (event.detail > 1 && event.composedPath().some((node) => node.matches?.(clickedOnce))) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  }, true);

  // A restart logs everyone out. Reloading shows the way in, which then leads back to this view.
  return setInterval(async () => {
    if (document.querySelector('[data-test-connection-state="CONNECTED"]')) return;
    const answer = await fetch(location.href, { method: "HEAD", cache: "no-store" }).catch(() => null);
    if ([401, 403].includes(answer?.status)) location.reload();
  }, 2000);
})();
