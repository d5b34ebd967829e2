// Fetches the page anew every few seconds, and swaps in what has changed.
(function () {
  "use strict";
  const page = document.getElementById("availability");
  const seconds = Number(page.dataset.refresh);
  const PATIENCE_MS = 20000;

  // An unchanged part is left alone, for the sake of screen readers, and so is
  // one in which text is selected. Returns whether the part is now current.
  const shown = {};
  function swap(name, fresh) {
    const part = document.getElementById(name);
    const html = fresh.getElementById(name).innerHTML;
    if (html === (shown[name] ?? part.innerHTML)) return true;
    const selection = getSelection();
    if (!selection.isCollapsed && part.contains(selection.anchorNode)) return false;
    const focused = document.activeElement;
    const place = alike(part, focused).indexOf(focused);
    const open = part.querySelector("details")?.open;
    part.innerHTML = shown[name] = html;
    part.querySelector("details")?.toggleAttribute("open", Boolean(open));
    alike(part, focused)[place]?.focus({ preventScroll: true });
    return true;
  }

  function alike(part, control) {
    return [...part.querySelectorAll("a, summary")].filter(
      (each) => each.tagName === control.tagName && each.href === control.href,
    );
  }

  function complain(text) {
    const part = document.getElementById("availability-failure");
    if (shown[part.id] !== text) part.textContent = shown[part.id] = text;
  }

  async function refresh() {
    const answer = await fetch(location.href, {
      headers: { "X-Requested-With": "XMLHttpRequest" },
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (answer.status === 401 || answer.status === 403 || answer.redirected) {
      complain("Your session has ended. Reload this page to log in again.");
      return;
    }
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    swap("availability-failure", fresh);
    const failed = fresh.getElementById("availability-failure").textContent;
    if (!failed && swap("availability-content", fresh)) {
      swap("availability-time", fresh);
    }
  }

  function later() {
    setTimeout(async function () {
      try {
        await refresh();
      } catch (error) {
        complain("Horizon does not answer, so this page may be out of date.");
      }
      later();
    }, seconds * 1000);
  }

  if (seconds) later();
})();
