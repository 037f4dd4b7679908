// Calls to the daemon, and the token that they carry.

import { refresh } from "./route.js";

// The token lasts as long as its tab. In localStorage it would be left for the next program to get this port.
const KEY = "token";
const ASK_TABS_MS = 250;
const RECENT_SESSIONS = 100;
const otherTabs = new BroadcastChannel("slowave-token");

export const hasToken = () => sessionStorage.getItem(KEY) !== null;

export const keepToken = (token) => sessionStorage.setItem(KEY, token);

export const tokenIn = (link) => link.match(/#token=([\w-]+)/)?.[1];

export function takeTokenFromAddress() {
  const token = tokenIn(location.hash);
  if (!token) return;
  keepToken(token);
  history.replaceState(null, "", "#/overview");
}

/** From the address, or else from an open tab of this dashboard, so that a link works in a new tab. */
export function findToken() {
  takeTokenFromAddress();
  return new Promise((resolve) => {
    otherTabs.onmessage = ({ data }) => {
      if (data.wanted && hasToken()) otherTabs.postMessage({ token: sessionStorage.getItem(KEY) });
      if (!data.token || hasToken()) return;
      keepToken(data.token);
      refresh(); // For an answer that comes after the sign-in page is up.
      resolve();
    };
    if (hasToken()) return resolve();
    otherTabs.postMessage({ wanted: true });
    setTimeout(resolve, ASK_TABS_MS);
  });
}

const refusal = (code, message) => Object.assign(new Error(message), { code });

export async function rpc(method, given = {}, token = sessionStorage.getItem(KEY)) {
  let response;
  try {
    response = await fetch(`/rpc/${method}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(given),
    });
  } catch {
    throw refusal("offline", "The daemon does not answer. Run “slowave dashboard” to open it again.");
  }
  if (response.status === 401) {
    if (token === sessionStorage.getItem(KEY)) {
      sessionStorage.removeItem(KEY);
      refresh();
    }
    throw refusal("unauthorized", "The daemon does not accept this token.");
  }
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  throw refusal(
    reply?.error?.code,
    reply?.error?.message ?? `The daemon answered with status ${response.status}.`,
  );
}

/** The arguments that confine a list to a scope, if one is chosen. */
export const within = (scope) => (scope ? { scope } : { all_scopes: true });

/** Largest first. */
export async function listScopes() {
  const { scopes } = await rpc("scopes.list");
  return scopes.sort((one, other) => other.memories - one.memories);
}

/** The profiles, and the names of the agents that have one or have worked lately. */
export async function listAgents() {
  const [listed, { sessions }] = await Promise.all([
    rpc("profiles.list"),
    rpc("sessions.list", { all_scopes: true, limit: RECENT_SESSIONS }),
  ]);
  const assigned = listed.profiles.flatMap((profile) => profile.agents);
  const names = new Set([
    ...assigned,
    ...listed.detached_agents,
    ...sessions.map((session) => session.agent),
  ]);
  return { ...listed, agents: [...names].filter(Boolean).sort() };
}
