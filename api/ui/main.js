// Chooses the page for the address, keeps its data fresh, and draws it.

import { withAlerts, withWindows } from "./alerts.js";
import { ApiError, asApiError, call, getToken, setToken } from "./api.js";
import { assignColors } from "./colors.js";
import { toast } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { setClock } from "./format.js";
import { onKey } from "./keys.js";
import { fleetPage } from "./pages/fleet.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { nodePage, nodesPage } from "./pages/nodes.js";
import { operationsPage } from "./pages/operations.js";
import { overviewPage } from "./pages/overview.js";
import { queuePage, queuesPage } from "./pages/queues.js";
import { quotaPage } from "./pages/quota.js";
import { tryPage } from "./pages/try.js";
import { usagePage } from "./pages/usage.js";
import { currentRoute } from "./route.js";
import { failure, healthNotices, staleNotice, topBar } from "./shell.js";
import { applyTheme } from "./theme.js";

const REFRESH_MS = 2000;

/** @type {Record<string, Page<unknown> | undefined>} by section and number of parts */
const PAGES = {
  "/0": withAlerts(overviewPage),
  "queues/0": queuesPage,
  "queues/1": withWindows(queuePage),
  "jobs/0": jobsPage,
  "jobs/3": jobPage,
  "nodes/0": nodesPage,
  "nodes/1": nodePage,
  "quota/0": quotaPage,
  "try/0": tryPage,
  "usage/0": usagePage,
  "operations/0": operationsPage,
};

/**
 * These need no overview, and so are also for those who may see only one namespace.
 * @type {(Page<unknown> & {view(data: unknown, route: Route): Child})[]}
 */
const NAMESPACED = [usagePage, jobsPage, jobPage];

/** @type {Page<unknown>} */
const missingPage = {
  title: () => "Not found",
  load: () => Promise.reject(new ApiError(404, "There is no such page")),
  view: () => null,
};

let route = currentRoute();
let page = missingPage;
/** @type {{data: unknown, at: number} | undefined} */
let loaded;
/** @type {ApiError | undefined} */
let error;
/** @type {Api.Overview | undefined} */
let overview;
/** @type {{token?: string, user?: string, hub?: boolean} | undefined} */
let session;
let loading = new AbortController();
let timer = 0;

/** @param {ApiError | undefined} problem */
function mayPass(problem) {
  return problem !== undefined && (!problem.status || problem.status >= 429);
}

/**
 * Those who may not see the whole cluster begin at their own jobs.
 * @param {unknown} thrown
 * @returns {undefined}
 */
function doWithout(thrown) {
  if (asApiError(thrown).status !== 403) throw thrown;
  if (!route.section && session?.user) location.replace("#/jobs");
  if (!NAMESPACED.some((each) => each === page)) throw thrown;
}

function content() {
  const namespaced = NAMESPACED.find((each) => each === page);
  if (loaded && namespaced && !overview && !session?.hub) {
    return [error && staleNotice(error, loaded.at), namespaced.view(loaded.data, route)];
  }
  if (!loaded || !(overview || session?.hub)) {
    return error ? failure(error, route.section) : h("div.empty.loading", {}, "Loading…");
  }
  const shown = overview
    ? page.view(loaded.data, route, overview)
    : fleetPage.view(/** @type {Api.Fleet} */ (loaded.data));
  return [error && staleNotice(error, loaded.at), shown];
}

function draw() {
  const key = [route.section, ...route.parts].join("/");
  patch(/** @type {Element} */ (document.getElementById("app")), [
    topBar(route.section, overview, session, !mayPass(error)),
    h("main", { key, class: route.section || "overview" }, healthNotices(overview), content()),
  ]);
}

/**
 * What need be read only once for each token.
 * @param {AbortSignal} signal
 */
async function startSession(signal) {
  const token = getToken();
  if (session?.token === token) return;
  session = undefined;
  /** @type {Api.Session} */
  const { user, hub } = await call(["session"], { signal });
  if (hub) {
    session = { token, user, hub };
    return;
  }
  session = { user };
  /** @type {Api.QueueList | undefined} */
  const queues = await call(["queues"], { query: { limit: 1000 }, signal }).catch(doWithout);
  assignColors(queues?.items ?? []);
  session = { token, user };
}

/** @param {AbortSignal} signal */
async function load(signal) {
  await startSession(signal);
  if (session?.hub) {
    document.title = "Fleet · muster";
    const data = await fleetPage.load(route, signal);
    signal.throwIfAborted();
    loaded = { data, at: Date.now() };
    return;
  }
  /** @type {Promise<Api.Overview | undefined>} */
  const totals = call(["overview"], { signal }).catch(doWithout);
  const [data, latest] = await Promise.all([page.load(route, signal), totals]);
  signal.throwIfAborted();
  overview = latest;
  if (latest) setClock(latest.now);
  loaded = { data, at: Date.now() };
}

async function refresh() {
  clearTimeout(timer);
  loading.abort();
  loading = new AbortController();
  const { signal } = loading;
  const started = Date.now();
  try {
    await load(signal);
    error = undefined;
  } catch (thrown) {
    if (signal.aborted) return;
    error = asApiError(thrown);
    if (!mayPass(error)) loaded = undefined;
  }
  // A daemon that is slow to answer is asked less often, and a hidden tab asks nothing.
  const pause = Math.min(30_000, Math.max(REFRESH_MS, 5 * (Date.now() - started)));
  if (!document.hidden) timer = setTimeout(refresh, pause);
  draw();
}

/** A link may carry a token, which is taken out of the address and the history at once. */
function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  setToken(new URLSearchParams(location.hash.slice(1)).get("token") ?? "");
  history.replaceState(null, "", "#/");
}

function onSignedOut() {
  toast("Your token is no longer accepted, so you have been signed out.");
  refresh();
}

function navigate() {
  takeToken();
  const before = route;
  route = currentRoute();
  const next = PAGES[`${route.section}/${route.parts.length}`] ?? missingPage;
  if (next !== page || String(before.parts) !== String(route.parts)) {
    page.leave?.();
    page = next;
    loaded = error = undefined;
  }
  if (!loaded || before.query.offset !== route.query.offset) scrollTo(0, 0);
  document.title = `${page.title(route)} · muster`;
  applyTheme(route.query.theme);
  draw();
  refresh();
}

addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
addEventListener("muster:redraw", draw);
addEventListener("muster:reload", refresh);
addEventListener("muster:signed-out", onSignedOut);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
navigate();
