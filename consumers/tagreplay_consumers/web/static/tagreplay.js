// Tag suggestions under a field, and a click log, for a site's own pages. It needs nothing else.
(() => {
  "use strict";
  const HOME = new URL("..", document.currentScript.src);
  const MAX_TEXT = 8192;
  const TYPING_MS = 120;
  const cut = (text) => (text ? [...text].slice(0, MAX_TEXT).join("") : null);
  const valueOf = (given) => (typeof given === "function" ? given() : given);

  function pathOf(element) {
    const steps = [];
    for (let at = element; at; at = at.parentElement) {
      const id = at.getAttribute("id");
      steps.unshift(at.localName + (id ? `#${id}` : "") + [...at.classList].map((name) => `.${name}`).join(""));
    }
    return steps.join(" > ");
  }

  function positionOf(element) {
    const item = element.closest("li, tr");
    const peers = item ? item.parentElement.children : element.parentElement.querySelectorAll("a[href]");
    return [...peers].indexOf(item ?? element) + 1;
  }

  // `token` is text, or a function that gets a fresh one.
  window.tagreplay = ({ user, token, server = HOME }) => {
    const base = String(server).replace(/\/?$/, "/");
    const closing = new AbortController();
    const listen = (target, type, handler, capture) => target.addEventListener(type, handler, { capture, signal: closing.signal });
    let bearer = null;
    let optedOut = false;

    async function call(path, method, value, again = true) {
      bearer ??= await valueOf(token);
      const headers = bearer ? { Authorization: `Bearer ${bearer}` } : {};
      // `keepalive` lets a click arrive although its link unloads the page.
      const response = await fetch(base + path, { method, headers, body: JSON.stringify(value), keepalive: method !== "GET" });
      if (response.status === 401 && again && typeof token === "function") {
        bearer = null;
        return call(path, method, value, false);
      }
      if (!response.ok) throw new Error(`tagreplay: ${(await response.json()).error}`);
      return response.json();
    }

    function log(event, element, more) {
      if (optedOut) return;
      const pointer = { x: Math.round(event.pageX), y: Math.round(event.pageY) };
      const place = { page: cut(location.href), path: cut(pathOf(element)), position: positionOf(element) };
      call("v1/clicks", "POST", { user, ...pointer, ...place, ...more }).catch(console.warn);
    }

    function suggest(field, { resource, title, private: hidden, separator = " ", k = 5 } = {}) {
      const list = document.createElement("ul");
      list.className = "tagreplay-tags";
      list.setAttribute("aria-label", "Suggested tags");
      list.style.cssText = "display:flex;flex-wrap:wrap;gap:.4em;min-height:2em;margin:.4em 0;padding:0;list-style:none";
      (field.closest("label") ?? field).after(list);
      closing.signal.addEventListener("abort", () => list.remove());
      const parts = () => field.value.split(separator.trim() || /\s+/).map((part) => part.trim());
      let asked = null;
      let timer = null;
      let first = null; // the answer for this post before anything was typed

      async function refresh() {
        clearTimeout(timer);
        const typed = parts();
        const about = { user, k, resource: valueOf(resource) ?? "", title: valueOf(title) ?? "", private: Boolean(valueOf(hidden)) };
        const query = new URLSearchParams(about);
        const post = String(query);
        query.set("prefix", typed.pop());
        for (const tag of typed.filter(Boolean)) query.append("chosen", tag);
        // The recommender that was drawn for this post stays with it.
        if (first?.post === post && first.trial) query.set("follows", first.trial);
        const key = post + field.value;
        if (key === asked) return;
        asked = key;
        const answer = await call(`v1/suggest?${query}`, "GET").catch(console.warn);
        if (key !== asked) return;
        if (!answer) asked = null;
        else if (first?.post !== post) first = { post, trial: answer.trial };
        list.replaceChildren(...(answer?.tags ?? []).map((each) => item(each, answer.trial)));
      }

      function item({ tag, reason }, trial) {
        const button = Object.assign(document.createElement("button"), { type: "button", textContent: tag, title: reason });
        button.onclick = (event) => {
          log(event, button, { tag, trial });
          field.value = [...parts().slice(0, -1).filter(Boolean), tag, ""].join(separator);
          field.dispatchEvent(new Event("input", { bubbles: true }));
          field.focus();
        };
        const made = document.createElement("li");
        made.append(button);
        return made;
      }

      listen(field, "focus", refresh);
      listen(field, "input", () => {
        clearTimeout(timer);
        timer = setTimeout(refresh, TYPING_MS);
      });
      return { refresh };
    }

    function logClicks(root = document) {
      const onClick = (event) => {
        const link = event.button < 2 && event.target.closest?.("a[href]");
        if (link && /^https?:/.test(link.href)) log(event, link, { href: cut(link.href), title: cut(link.title) });
      };
      listen(root, "click", onClick, true);
      listen(root, "auxclick", onClick, true);
      // The server discards the clicks of a user who has opted out. Knowing it, none is even sent.
      return call(`v1/opt-out?${new URLSearchParams({ user })}`, "GET").then((answer) => (optedOut = answer.opt_out));
    }

    async function optOut(out = true) {
      optedOut = out;
      await call("v1/opt-out", "PUT", { user, opt_out: out });
    }

    return { suggest, logClicks, optOut, close: () => closing.abort() };
  };
})();
