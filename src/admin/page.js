// Asks for the status every second, and draws rates from the difference between two answers.
// Keys and names reach the document only as text nodes and through the DOM, never as markup.
"use strict";

const INTERVAL = 1000, PATIENCE = 5000, HISTORY = 60, HOT_KEYS_SHOWN = 5;
const COLOURS = ["#4c7ef3", "#14a3a3", "#8b62e0", "#e08a1e", "#3f9f56", "#d65ca4", "#2b93cf", "#8a8f2a"];

let latest = null, previous = null, ring = null, history = [], chosen = null, wake = () => {};

const $ = id => document.getElementById(id);
const sum = numbers => numbers.reduce((a, b) => a + b, 0);
const total = figure => typeof figure === "number" ? figure : sum(Object.values(figure));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

async function ask(route, parameters = {}) {
  const reply = await fetch(`api/v1/${route}?${new URLSearchParams(parameters)}`,
                            {signal: AbortSignal.timeout(PATIENCE)});
  const answer = await reply.json();
  if (!reply.ok)
    throw new Error(answer.error);
  return answer;
}

// ---- Figures

function scaled(value, step, units) {
  if (!Number.isFinite(value))
    return "–";
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++)
    value /= step;
  return Number(value.toPrecision(3)) + units[unit];
}
const count = value => scaled(value, 1000, ["", "k", "M", "G"]);
const bytes = value => scaled(value, 1024, [" B", " KiB", " MiB", " GiB"]);
const latency = seconds => scaled(seconds * 1e6, 1000, [" µs", " ms", " s"]);
const percent = ratio => Number.isFinite(ratio) ? `${(100 * ratio).toFixed(1)}%` : "–";

function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([s]) => seconds >= 2 * s) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

function quantile(buckets, fraction) {
  const bounds = latest.latency_bounds;
  let rank = fraction * sum(buckets);
  for (let i = 0; rank > 0 && i < bounds.length; rank -= buckets[i++]) {
    const low = bounds[i - 1] ?? 0;
    if (rank <= buckets[i])
      return low + (bounds[i] - low) * rank / buckets[i];
  }
  return rank > 0 ? bounds.at(-1) : NaN;
}

// Gives the growth per second of a counter, which is unknown if there is nothing to compare with.
function rates(now, before) {
  const seconds = latest.clock - previous?.clock;
  return read => before ? Math.max(0, total(read(now.metrics)) - total(read(before.metrics))) / seconds : NaN;
}

function measure(pool) {
  const earlier = previous?.pools.find(each => each.name === pool.name);
  const servers = new Map(earlier?.servers.map(server => [server.name, server]));
  pool.rate = rates(pool, earlier);
  pool.servers.forEach((server, index) => {
    server.rate = rates(server, servers.get(server.name));
    server.buckets = server.metrics.latency_seconds.buckets.map(
      (_, i) => server.rate(m => m.latency_seconds.buckets[i]) || 0);
    server.colour = server.state === "up" ? COLOURS[index % COLOURS.length] : "var(--out)";
  });
  pool.buckets = [...latest.latency_bounds, 0].map((_, i) => sum(pool.servers.map(each => each.buckets[i])));
}

function hitRatio(servers, otherMisses = 0) {
  const hits = sum(servers.map(server => server.rate(m => m.hits) || 0));
  return hits / (hits + otherMisses + sum(servers.map(server => server.rate(m => m.misses) || 0)));
}

// ---- What is shown. A heading that starts with ">" heads a column of figures.

const TILES = [
  ["Requests / s", count, pool => pool.rate(m => m.requests)],
  ["Hit ratio", percent, pool => hitRatio(pool.servers, pool.rate(m => m.untrusted_reads))],
  ["Median latency", latency, pool => quantile(pool.buckets, 0.5)],
  ["99th percentile", latency, pool => quantile(pool.buckets, 0.99)],
  ["Failures / s", count, pool => pool.rate(m => m.failed_requests)],
  ["Traffic / s", bytes, pool => pool.rate(m => m.sent_bytes + m.received_bytes)],
  ["Clients", count, pool => pool.metrics.clients],
];

const badge = state => html("span", {class: `badge ${state}`}, state);

function remark(server) {
  const out = server.state === "warming" ? "being filled" : `${duration(server.down_seconds)}: ${server.reason}`;
  return [...server.state === "up" ? [] : [out], ...server.notes].join("; ");
}

const SERVER_COLUMNS = [
  ["Server", server => [html("i", {class: "swatch", style: `background: ${server.colour}`}), server.name,
                        html("small", {}, server.address === server.name ? "" : server.address)]],
  ["State", server => [badge(server.state), html("small", {}, remark(server))]],
  [">Share", server => percent(server.metrics.share_ratio)],
  [">Requests / s", server => count(server.rate(m => m.requests))],
  [">Hit ratio", server => percent(hitRatio([server]))],
  [">99th pct.", server => latency(quantile(server.buckets, 0.99))],
  [">Queue", server => count(server.metrics.queue_depth)],
];

const EVENT_COLUMNS = [
  ["When", event => html("time", {title: new Date(1000 * event.time)},
                         `${duration(Math.max(0, latest.time - event.time))} ago`)],
  ["Server", event => event.server],
  ["Event", event => [badge(event.state), html("small", {}, event.reason ?? "")]],
];

// ---- Drawing

// Leaves alone the cells that have not changed, so that their text can be selected.
function update(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old)
      parent.append(child);
    else if (child.tagName === "TR")
      update(old, [...child.children]);
    else if (!old.isEqualNode(child))
      old.replaceWith(child);
  });
  while (parent.children.length > children.length)
    parent.lastChild.remove();
}

function drawTable(id, columns, rows, whenEmpty) {
  const row = (tag, content) => html("tr", {}, ...columns.map(column =>
    html(tag, column[0][0] === ">" ? {class: "figure"} : {}, ...[content(column)].flat())));
  update($(id), rows.length === 0 ? [html("tr", {}, html("td", {class: "quiet"}, whenEmpty))] : [
    row("th", ([heading]) => heading.replace(">", "")),
    ...rows.map(each => row("td", ([, cell]) => cell(each))),
  ]);
}

function sparkline(values) {
  const top = Math.max(...values.filter(Number.isFinite)) || 1, width = Math.max(values.length - 1, 1);
  const points = values.map((value, i) => `${100 * i / width},${30 - 26 * (value / top || 0)}`).join(" ");
  return svg("svg", {viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true},
             svg("polygon", {points: `0,30 ${points} 100,30`}), svg("polyline", {points}));
}

function drawTiles(pool) {
  const values = TILES.map(([, , read]) => read(pool));
  if (previous)
    history = [...history, values].slice(-HISTORY);
  update($("tiles"), TILES.map(([title, format], i) =>
    html("div", {class: "tile"}, html("span", {class: "quiet"}, title), html("b", {}, format(values[i])),
         sparkline(history.map(past => past[i])))));
}

// A turn runs from 0 to 1, clockwise from the top.
const point = (radius, turn) => [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];

function arc(radius, from, to, server) {
  const half = turn => `A${radius},${radius} 0 0 1 ${point(radius, turn)}`;
  return svg("path", {d: `M${point(radius, from)}${half((from + to) / 2)}${half(to)}`,
                      style: `stroke: ${server.colour}`},
             svg("title", {}, `${server.name}: ${server.state}, ${percent(server.metrics.share_ratio)}`));
}

function drawRing(pool) {
  const byName = new Map(pool.servers.map(server => [server.name, server])), {owners} = ring;
  const arcs = [], shares = [];
  for (let start = 0, end = 1; end <= owners.length; end++) {
    if (owners[end] === owners[start])
      continue;
    if (byName.has(owners[start]))
      arcs.push(arc(132, start / owners.length, end / owners.length, byName.get(owners[start])));
    start = end;
  }
  let turn = 0;
  for (const server of pool.servers) {
    const share = server.metrics.share_ratio, gap = share < 1 ? Math.min(0.002, share / 8) : 0;
    const [x, y] = point(100, turn + share / 2);
    shares.push(arc(100, turn + gap, turn + share - gap, server));
    if (share >= 0.06)
      shares.push(svg("text", {x, y, class: server.state}, `${Math.round(100 * share)}%`));
    turn += share;
  }
  update($("arcs"), arcs);
  update($("shares"), shares);
  $("legend").textContent = "Each server's share of the keys." +
    (arcs.length ? " The outer ring shows where they lie on the hash circle." : "");
  $("up").textContent = `${pool.metrics.members_up} of ${pool.metrics.members}`;
}

function drawHotKeys(hot) {
  const key = each => html("code", {title: `on ${each.home}`}, each.key);
  const none = hot ? "No traffic has been sampled yet." : "Set track_hot_keys: true to see them.";
  drawTable("by_requests", [["Key", key], [">Requests", each => count(each.weight)]],
            hot?.by_requests.slice(0, HOT_KEYS_SHOWN) ?? [], none);
  drawTable("by_bytes", [["Key", key], [">Bytes", each => bytes(each.weight)]],
            hot?.by_bytes.slice(0, HOT_KEYS_SHOWN) ?? [], "");
  $("by_bytes").hidden = !hot?.by_bytes.length;
}

function drawCondition(state, words, troubles) {
  fill($("readiness"), {class: `badge ${state}`}, []).textContent = words;
  $("trouble").textContent = troubles.join("\n");
  $("trouble").hidden = troubles.length === 0;
  document.querySelector("main").classList.toggle("stale", words === "unreachable");
}

function drawNotes({notes}) {
  update($("notes"), notes.map(note => html("p", {}, `${note}.`)));
  $("notes").hidden = notes.length === 0;
}

function drawWarmUp({metrics}) {
  $("warm-up").hidden = !metrics.warming;
  $("progress").value = metrics.warm_up_progress_ratio;
  $("progress-text").textContent = percent(metrics.warm_up_progress_ratio);
}

function drawHeader(pool) {
  const {metrics, ready, reload_errors: errors} = latest;
  update($("pools"), latest.pools.map(each => html("option", {value: each.name}, each.name)));
  $("pools").value = pool?.name;
  $("about").textContent = [pool?.listen, pool?.metrics.replicas > 1 && `${pool.metrics.replicas} replicas`,
                            `version ${latest.version}`,
                            `up ${duration(latest.time - metrics.start_time_seconds)}`,
                            bytes(metrics.resident_memory_bytes)].filter(Boolean).join("  ·  ");
  drawCondition(ready ? "up" : "down", ready ? "ready" : "not ready", [
    ...ready ? [] : [`Not ready: ${latest.not_ready_because}`],
    ...errors.length ? ["The last reload failed, and the config before it is still in force:", ...errors] : [],
  ]);
}

function describeLocation({home, target, order, replicas}) {
  if (replicas.length > 1)
    return `Lives on ${replicas.join(", ")}.`;
  if (target === home)
    return `Lives on ${home}.` + (order.length > 1 ? ` Next in its order: ${order.slice(1).join(", ")}.` : "");
  return `Its home, ${home}, is out. ` + (target ? `For now it goes to ${target}.` : "No server takes it.");
}

async function locate() {
  const key = $("key").value;
  const found = key ? await ask("locate", {pool: chosen, key}).catch(error => ({error})) : {};
  if (key !== $("key").value)
    return;
  $("location").textContent = found.home ? describeLocation(found) : found.error?.message ?? "";
  fill($("pointer"), {visibility: Number.isFinite(found.position) ? "visible" : "hidden",
                      transform: `rotate(${360 * (found.position ?? 0)})`}, []);
}

async function refresh() {
  const status = await ask("status"), {metrics} = status;
  const restarted = status.pid !== latest?.pid || metrics.start_time_seconds !== latest.metrics.start_time_seconds;
  [previous, latest] = [restarted ? null : latest, status];
  const pool = status.pools.find(each => `#${encodeURIComponent(each.name)}` === location.hash) ?? status.pools[0];
  drawHeader(pool);
  if (!pool)
    return;
  if (restarted || pool.name !== chosen)
    [chosen, ring, history] = [pool.name, null, []];
  if (ring?.layout !== pool.layout)
    ring = await ask("ring", {pool: chosen});
  const hot = pool.track_hot_keys ? await ask("hot-keys", {pool: chosen}) : null;
  measure(pool);
  drawNotes(pool);
  drawWarmUp(pool);
  drawTiles(pool);
  drawRing(pool);
  drawTable("servers", SERVER_COLUMNS, pool.servers, "DNS has named no server yet.");
  drawTable("events", EVENT_COLUMNS, pool.events, "No server has been ejected.");
  drawHotKeys(hot);
  await locate();
}

async function watch() {
  for (;;) {
    await refresh().catch(error =>
      drawCondition("down", "unreachable", [`The proxy does not answer (${error.message}). Still trying.`]));
    await new Promise(resolve => setTimeout(wake = resolve, INTERVAL));
  }
}

$("key").addEventListener("input", locate);
$("pools").addEventListener("change", event => location.hash = encodeURIComponent(event.target.value));
addEventListener("hashchange", () => wake());
watch();
