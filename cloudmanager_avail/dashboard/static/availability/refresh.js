// Fetches the page anew every few seconds, and swaps in what has changed.
(function () {
  "use strict";
  const page = document.getElementById("availability");
  const seconds = Number(page.dataset.refresh);
  const PATIENCE_MS = 20000;

  // An unchanged part is left alone, for the sake of selections and of
  // screen readers.
  const shown = {};
  function swap(name, fresh) {
    const part = document.getElementById(name);
    const html = fresh.getElementById(name).innerHTML;
    if (html === (shown[name] ?? part.innerHTML)) return;
    const focused = part.contains(document.activeElement) && document.activeElement.id;
    part.innerHTML = shown[name] = html;
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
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
    if (!fresh.getElementById("availability-failure").textContent) {
      swap("availability-time", fresh);
      swap("availability-content", fresh);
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
