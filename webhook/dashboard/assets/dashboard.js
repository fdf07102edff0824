"use strict";
const byId = (id) => document.getElementById(id);
const words = byId("q");
// Each part as the server last sent it.
const sent = new Map();
let version = Number(byId("status").dataset.version);
let latest = 0;
let typing;

function say(text, stale) {
  if (stale && byId("status").className !== "stale") byId("announcement").textContent = text;
  Object.assign(byId("status"), { textContent: text, className: stale ? "stale" : "quiet" });
}

async function get(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(30000) });
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

function replace(part, fresh) {
  const link = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const scrolled = part.querySelector(".scroll")?.scrollTop;
  part.className = fresh.className;
  part.replaceChildren(...fresh.childNodes);
  part.querySelector(".scroll")?.scrollTo({ top: scrolled });
  if (link) ([...part.querySelectorAll("a")].find((a) => a.getAttribute("href") === link) ?? part).focus({ preventScroll: true });
}

async function load() {
  const turn = ++latest;
  const page = new DOMParser().parseFromString(await (await get(location.search || "?")).text(), "text/html");
  if (turn !== latest) return;
  const verdict = byId("verdict")?.textContent;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const html = fresh.innerHTML;
    if (html !== sent.get(fresh.id)) replace(byId(fresh.id), fresh);
    sent.set(fresh.id, html);
  }
  version = Number(page.getElementById("status").dataset.version);
  if (byId("verdict") && byId("verdict").textContent !== verdict) byId("announcement").textContent = byId("verdict").textContent;
}

function showMarked() {
  const hosts = byId("hosts"), first = hosts.querySelector(".marked");
  if (first) hosts.scrollTop += first.getBoundingClientRect().top - hosts.getBoundingClientRect().top - hosts.clientHeight / 3;
}

function lost() {
  say("Stale: the dashboard's command does not answer, so this page is not being updated.", true);
}

function show(focus) {
  if (document.activeElement !== words) words.value = new URLSearchParams(location.search).get("q") ?? "";
  return load().then(() => { showMarked(); focus?.focus(); }, lost);
}

async function poll() {
  try {
    if (!document.hidden) {
      const status = await (await get("status")).json();
      if (status.version !== version) await load();
      say(status.text, status.stale);
    }
  } catch {
    lost();
  }
  setTimeout(poll, 1000);
}

function search() {
  const address = new URL(location);
  words.value ? address.searchParams.set("q", words.value) : address.searchParams.delete("q");
  history.replaceState(null, "", address);
  show();
}

document.addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href?.startsWith("?") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", href);
  show(byId(new URLSearchParams(href).has("workload") ? "why" : "workloads"));
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === words) return;
  event.preventDefault();
  words.focus();
});
addEventListener("popstate", () => show());
words.addEventListener("input", () => { clearTimeout(typing); typing = setTimeout(search, 200); });
byId("search").addEventListener("submit", (event) => { event.preventDefault(); search(); });
showMarked();
setTimeout(poll, 1000);
