// Asks for the status every second, and draws rates from the difference between two answers.
// Keys and names reach the document only as text nodes and through the DOM, never as markup.
"use strict";

const INTERVAL = 1000, PATIENCE = 5000, HISTORY = 60, HOT_KEYS_SHOWN = 5, GROUPS_SHOWN = 20;
// Each is dark enough for white text.
const COLOURS = ["#3563d4", "#0b7a7a", "#7a4fd0", "#a85f00", "#2c7d42", "#b83d87", "#1c73a8", "#6d721c"];

let latest = null, previous = null, failure = null, clusters = [], wake = () => {};
let order = {heading: "State", descending: false};
// By the pool's name, so that nothing is ever drawn under another's.
const rings = new Map(), hotKeys = new Map(), histories = new Map();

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

function bucketRates(subject, name) {
  return subject.metrics[name].buckets.map((_, i) => subject.rate(m => m[name].buckets[i]) || 0);
}

const hitRatio = (hits, misses) => hits / (hits + misses);

// What the clients of a pool or of a key group got. NaN is unknown.
function servedFigures(subject) {
  const buckets = bucketRates(subject, "latency_seconds");
  return {
    hitRatio: hitRatio(subject.rate(m => m.hits), subject.rate(m => m.misses)),
    median: quantile(buckets, 0.5),
    p99: quantile(buckets, 0.99),
    errors: subject.rate(m => m.errors),
  };
}

// A pool that does not listen gets all its requests through routes.
function poolFigures(pool) {
  return {
    ...servedFigures(pool),
    requests: pool.rate(m => pool.listen ? m.requests : m.latency_seconds.buckets),
    traffic: pool.rate(m => m.sent_bytes + m.received_bytes),
    clients: pool.metrics.clients,
  };
}

function remember(name, figures) {
  histories.set(name, [...histories.get(name) ?? [], figures].slice(-HISTORY));
}

function measure(pool) {
  const earlier = previous?.pools.find(each => each.name === pool.name);
  const servers = new Map(earlier?.servers.map(server => [server.name, server]));
  pool.rate = rates(pool, earlier);
  pool.servers.forEach((server, index) => {
    server.rate = rates(server, servers.get(server.name));
    server.buckets = bucketRates(server, "latency_seconds");
    server.colour = server.state === "up" ? COLOURS[index % COLOURS.length] : "var(--out)";
  });
  const groups = new Map(earlier?.key_groups.map(group => [group.name, group]));
  for (const group of pool.key_groups)
    group.rate = rates(group, groups.get(group.name));
  remember(pool.name, poolFigures(pool));
}

// ---- What is shown. A column is a heading, a cell, and what it sorts by, if it does.
// A heading that starts with ">" heads a column of figures.

const TILES = [
  ["Requests / s", count, "requests"],
  ["Hit ratio", percent, "hitRatio"],
  ["Median latency", latency, "median"],
  ["99th percentile", latency, "p99"],
  ["Errors / s", count, "errors"],
  ["Traffic / s", bytes, "traffic"],
  ["Clients", count, "clients"],
];

// The worst first.
const HEALTHS = ["down", "degraded", "healthy", null];
const STATES = ["down", "slow", "warming", "joining", "leaving", "draining", "drained", "up"];

const badge = state => html("span", {class: `badge ${state}`}, state);
const named = (name, ...remarks) =>
  html("div", {class: "name"}, ...[name].flat(), ...remarks.filter(Boolean).map(each => html("small", {}, each)));
const figureColumn = (heading, format, read) => [`>${heading}`, row => format(read(row)), read];
const stateOf = ({state, change, metrics}) => state !== "up" ? state : metrics.slow ? "slow" : change ?? state;

// The time has a node of its own, so that its ticking leaves a selection of the reason alone.
function remark(server) {
  const isOut = server.state === "down" || server.state === "drained";
  const words = [isOut && server.reason, server.state === "warming" && "being filled",
                 ...server.notes.filter(note => note !== stateOf(server))].filter(Boolean).join("; ");
  return words && html("span", {}, html("span", {}, isOut ? `${duration(server.down_seconds)}: ` : ""), words);
}

const SERVER_COLUMNS = [
  ["State", server => badge(stateOf(server)),
   server => 2 * STATES.indexOf(stateOf(server)) + (server.notes.length === 0)],
  ["Server", server => named([html("i", {class: "swatch", style: `background: ${server.colour}`}), server.name],
                             server.address !== server.name && server.address, remark(server)),
   server => server.name],
  figureColumn("Share", percent, server => server.metrics.share_ratio),
  figureColumn("Requests / s", count, server => server.rate(m => m.requests)),
  figureColumn("Hit ratio", percent, server => hitRatio(server.rate(m => m.hits), server.rate(m => m.misses))),
  figureColumn("99th pct.", latency, server => quantile(server.buckets, 0.99)),
  figureColumn("Memory", percent, ({metrics}) => (metrics.memory_bytes ?? NaN) / metrics.memory_limit_bytes),
  figureColumn("Items", count, server => server.metrics.items ?? NaN),
  figureColumn("Evicted", count, server => server.metrics.evictions ?? NaN),
  figureColumn("Queue", count, server => server.metrics.queue_depth),
];

const GROUP_COLUMNS = [
  ["Prefix", group => named(group.is_other ? "All other keys" : html("code", {}, group.name))],
  figureColumn("Requests / s", count, group => group.rate(m => m.requests)),
  figureColumn("Hit ratio", percent, group => servedFigures(group).hitRatio),
  figureColumn("Errors / s", count, group => group.rate(m => m.errors)),
  figureColumn("Writes / s", count, group => group.rate(m => m.writes)),
  figureColumn("Values / s", bytes, group => group.rate(m => m.read_bytes + m.written_bytes)),
  figureColumn("99th pct.", latency, group => servedFigures(group).p99),
];

const EVENT_COLUMNS = [
  ["Event", event => badge(event.reason === "the operator drained it" ? "drained" : event.state)],
  ["Server", event => named(event.server, event.reason)],
  [">When", event => html("time", {title: new Date(1000 * event.time)},
                          `${duration(Math.max(0, latest.time - event.time))} ago`)],
];

const shortId = id => id?.slice(0, 8) ?? "–";

const PROXY_COLUMNS = [
  ["State", proxy => badge(proxy.state)],
  ["Proxy", proxy => named(proxy.name, [
    proxy.leads && "leader", proxy.self && "this proxy", proxy.behind && "behind",
    proxy.finds_down.length > 0 && `cannot reach ${proxy.finds_down.join(", ")}`].filter(Boolean).join("; "))],
  ["Version", proxy => proxy.version],
  ["Config", proxy => shortId(proxy.config)],
  [">Acknowledged", proxy => String(proxy.acknowledged ?? "–")],
];

const SHADOW_COLUMNS = [
  ["Pool", side => named(side.name)],
  figureColumn("Hit ratio", percent, side => side.hitRatio),
  figureColumn("Median", latency, side => quantile(side.buckets, 0.5)),
  figureColumn("99th pct.", latency, side => quantile(side.buckets, 0.99)),
];

// ---- Drawing

// Changes only the nodes that differ, so that a selection and the focus outlast a refresh.
function update(parent, children) {
  children.forEach((each, i) => {
    const child = typeof each === "string" ? new Text(each) : each, old = parent.childNodes[i];
    if (!old) {
      parent.append(child);
    } else if (old.isEqualNode(child)) {
      return;
    } else if (old instanceof Element && old.nodeName === child.nodeName) {
      for (const name of old.getAttributeNames().filter(name => !child.hasAttribute(name)))
        old.removeAttribute(name);
      for (const {name, value} of child.attributes)
        old.setAttribute(name, value);
      update(old, [...child.childNodes]);
    } else {
      old.replaceWith(child);
    }
  });
  while (parent.childNodes.length > children.length)
    parent.lastChild.remove();
}

const say = (id, text) => update($(id), [text]);
const titleOf = ([heading]) => heading.replace(">", "");

// `sortedBy` makes the headings buttons.
function drawTable(id, columns, rows, whenEmpty, sortedBy) {
  const aligned = ([heading]) => heading[0] === ">" ? {class: "figure"} : {};
  const heading = column => html("th", {
    ...aligned(column),
    ...sortedBy?.heading === titleOf(column) && {"aria-sort": sortedBy.descending ? "descending" : "ascending"},
  }, sortedBy ? html("button", {}, titleOf(column)) : titleOf(column));
  update($(id), rows.length === 0 ? [html("tr", {}, html("td", {class: "quiet name"}, whenEmpty))] : [
    html("tr", {}, ...columns.map(heading)),
    ...rows.map(row => html("tr", {}, ...columns.map(column => html("td", aligned(column), column[1](row))))),
  ]);
}

const compareNames = new Intl.Collator("en", {numeric: true}).compare;

// Unknown figures come last in either direction.
function drawServers(pool) {
  const [, , read] = SERVER_COLUMNS.find(column => titleOf(column) === order.heading);
  const wanted = $("filter").value.trim().toLowerCase(), sign = order.descending ? -1 : 1;
  const rows = pool.servers
    .filter(each => `${each.name} ${each.address} ${each.state} ${stateOf(each)}`.toLowerCase().includes(wanted))
    .map(server => [read(server), server])
    .sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) ||
                        sign * (typeof a === "string" ? compareNames(a, b) : a - b || 0))
    .map(([, server]) => server);
  drawTable("servers", SERVER_COLUMNS, rows,
            pool.servers.length ? "No server matches." : "DNS has named no server yet.", order);
}

// An unknown value leaves a gap.
function sparkline(values) {
  const top = Math.max(0, ...values.filter(Number.isFinite)) || 1, width = Math.max(values.length - 1, 1);
  const runs = [[]];
  values.forEach((value, i) =>
    Number.isFinite(value) ? runs.at(-1).push([100 * i / width, 30 - 26 * value / top]) : runs.push([]));
  return svg("svg", {viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true},
             ...runs.filter(run => run.length > 0).flatMap(run => [
               svg("polygon", {points: [[run[0][0], 30], ...run, [run.at(-1)[0], 30]].join(" ")}),
               svg("polyline", {points: [run[0], ...run].join(" ")})]));
}

function drawTiles(pool) {
  const {hits, misses, errors} = pool.metrics;
  const exact = (number, one, many) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
  say("totals", `So far, clients got ${exact(hits, "hit", "hits")}, ${exact(misses, "miss", "misses")} ` +
    `and ${exact(errors, "error", "errors")}.`);
  const history = histories.get(pool.name);
  update($("tiles"), TILES.map(([title, format, name]) =>
    html("div", {class: "tile"}, html("span", {class: "quiet"}, title), html("b", {}, format(history.at(-1)[name])),
         sparkline(history.map(past => past[name])))));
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
  const byName = new Map(pool.servers.map(server => [server.name, server])), ring = rings.get(pool.name);
  const owners = ring?.layout === pool.layout ? ring.owners : [], arcs = [], shares = [];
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
      shares.push(svg("text", {x, y, class: server.state === "up" ? "" : "out"}, `${Math.round(100 * share)}%`));
    turn += share;
  }
  update($("arcs"), arcs);
  update($("shares"), shares);
  say("legend", "Each server's share of the keys." +
                (arcs.length ? " The outer ring shows where they lie on the hash circle." : ""));
  const up = `${pool.metrics.members_up} of ${pool.metrics.members}`;
  say("up", up);
  $("up").style.fontSize = `${Math.min(32, 230 / up.length)}px`;
}

function drawHotKeys(pool) {
  const hot = pool.track_hot_keys ? hotKeys.get(pool.name) : null;
  const key = each => html("code", {title: `on ${each.home}`}, each.key);
  const none = pool.track_hot_keys ? "No key has been busy in the last few seconds." : "Set track_hot_keys: true to see them.";
  drawTable("by_requests", [["Key", key], [">Requests / s", each => count(each.rate)]],
            hot?.by_requests.slice(0, HOT_KEYS_SHOWN) ?? [], none);
  drawTable("by_bytes", [["Key", key], [">Bytes / s", each => bytes(each.rate)]],
            hot?.by_bytes.slice(0, HOT_KEYS_SHOWN) ?? [], "");
  $("by_bytes").hidden = !hot?.by_bytes.length;
}

function drawGroups({key_groups: groups}) {
  const busyness = group => group.rate(m => m.requests) || 0;
  const busiest = [...groups].sort((a, b) => busyness(b) - busyness(a) || b.metrics.requests - a.metrics.requests);
  $("prefixes").hidden = groups.length === 0;
  say("groups-shown", groups.length > GROUPS_SHOWN ? `the busiest ${GROUPS_SHOWN} of ${groups.length}` : "");
  drawTable("groups", GROUP_COLUMNS, busiest.slice(0, GROUPS_SHOWN), "");
}

const sentences = lines => lines.map(line => html("p", {}, `${line}.`));

function drawNotes({notes}) {
  update($("notes"), sentences(notes));
  $("notes").hidden = notes.length === 0;
}

function drawWarmUp({metrics, servers}) {
  const isKnown = !metrics.clustered || metrics.leading;
  const moving = servers.filter(server => server.change || server.state === "warming");
  const names = moving.slice(0, 3).map(server => `${server.name} is ${server.change ?? "being filled"}`);
  $("warm-up").hidden = !metrics.warming;
  if (isKnown)
    $("progress").value = metrics.warm_up_progress_ratio;
  else
    $("progress").removeAttribute("value");
  say("progress-text", [isKnown ? percent(metrics.warm_up_progress_ratio) : "the leader shows the progress", ...names,
                        moving.length > names.length && `${moving.length - names.length} more`]
    .filter(Boolean).join(" · "));
}

function drawCluster(pool) {
  const cluster = clusters.find(each => each.name === pool.name);
  $("cluster").hidden = !pool.metrics.clustered || !cluster;
  if (!cluster)
    return;
  const listed = (before, names) => names.length ? before + names.join(", ") : "";
  const isAmiss = proxy => proxy.state !== "live" || proxy.behind || proxy.finds_down.length > 0;
  update($("changes"), sentences([
    `Epoch ${cluster.epoch}, ${cluster.phase}, config ${shortId(cluster.config)}` +
      (cluster.leader === null ? "" : `, led by ${cluster.leader}`),
    ...cluster.pending_config ? [`Pending config ${shortId(cluster.pending_config)}` +
                                 listed("; behind: ", cluster.behind)] : [],
    ...cluster.waiting_for.map(({words, proxies}) => `Waiting for ${words}${listed(": ", proxies)}`),
  ]));
  drawTable("proxies", PROXY_COLUMNS,
            [...cluster.proxies].sort((a, b) => isAmiss(b) - isAmiss(a)),
            `They cannot be listed: ${cluster.unlisted_because}.`);
}

function drawShadow(pool) {
  $("mirror").hidden = pool.shadow === null;
  if (pool.shadow === null)
    return;
  const side = (name, label, histogram) => ({
    name, buckets: bucketRates(pool, histogram),
    hitRatio: hitRatio(pool.rate(m => m.shadow_hits[label]), pool.rate(m => m.shadow_misses[label])),
  });
  drawTable("shadow", SHADOW_COLUMNS, [side(pool.name, "real", "shadow_real_latency_seconds"),
                                       side(`${pool.shadow} (shadow)`, "shadow", "shadow_latency_seconds")]);
  say("shadow-losses", `${count(pool.metrics.shadow_dropped_requests)} requests dropped, ` +
                       `${count(pool.metrics.shadow_missed_writes)} writes missed`);
}

function nameInAddress() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

// Undefined if the address names a pool that there is not.
function chosenPool() {
  const pools = latest?.pools ?? [], name = nameInAddress();
  return name ? pools.find(pool => pool.name === name) : pools.find(pool => pool.health) ?? pools[0];
}

function summary({metrics, servers}) {
  if (metrics.routes_only)
    return "Routes only";
  const others = STATES.filter(state => state !== "up")
    .map(state => [servers.filter(server => stateOf(server) === state).length, state])
    .filter(([number]) => number > 0).map(pair => pair.join(" "));
  return [`${metrics.members_up} of ${metrics.members} servers up`, ...others].join(", ");
}

function drawPools(chosen) {
  const pools = [...latest.pools].sort((a, b) => HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health));
  update($("pools"), pools.map(pool => html(
    "a", {href: `#${encodeURIComponent(pool.name)}`, draggable: false, ...pool === chosen && {"aria-current": true}},
    html("div", {class: "bar"}, html("b", {}, pool.name), pool.health ? badge(pool.health) : ""),
    html("p", {class: "quiet"}, summary(pool)), ...sentences(pool.problems),
    ...sentences(pool.last_fill_ended_because ? ["The last warm-up or drain ended early"] : []))));
}

function condition() {
  if (failure)
    return ["down", "unreachable"];
  if (!latest.ready)
    return ["down", "not ready"];
  const isAmiss = latest.reload_errors.length > 0 || latest.pools.some(pool => pool.health && pool.health !== "healthy");
  return isAmiss ? ["degraded", "degraded"] : ["up", "ready"];
}

function troubles(pool) {
  const age = latest ? ` The rest is from ${new Date(1000 * latest.time).toLocaleTimeString()}.` : "";
  if (failure)
    return [`The proxy does not answer (${failure}). Still trying.${age}`];
  const errors = latest.reload_errors;
  return [
    ...latest.ready ? [] : [`Not ready: ${latest.not_ready_because}`],
    ...errors.length ? ["The last reload failed, and the config before it is still in force:", ...errors] : [],
    ...pool || !nameInAddress() ? [] : [`There is no pool "${nameInAddress()}".`],
  ];
}

function drawPool(pool) {
  const {replicas, routes_only: routesOnly} = pool.metrics;
  document.querySelector("main").classList.toggle("routes-only", routesOnly > 0);
  update($("title"), [pool.name, html("small", {}, [pool.listen, replicas > 1 && `${replicas} replicas`]
    .filter(Boolean).join(" · "))]);
  for (const drawPart of [drawNotes, drawWarmUp, drawTiles, drawServers, drawRing, drawCluster, drawShadow,
                          drawGroups, drawHotKeys])
    drawPart(pool);
  drawTable("events", EVENT_COLUMNS, pool.events, "No server has been ejected.");
}

// Draws from what has been fetched, and so never waits.
function draw() {
  if (!latest && !failure)
    return;
  const pool = chosenPool(), [state, words] = condition(), lines = troubles(pool);
  $("readiness").className = `badge ${state}`;
  say("readiness", words);
  update($("trouble"), lines.map(line => html("div", {}, line)));
  $("trouble").hidden = lines.length === 0;
  document.body.classList.toggle("stale", failure !== null);
  document.querySelector("main").hidden = !pool;
  if (!latest)
    return;
  say("about", [`version ${latest.version}`, `up ${duration(latest.time - latest.metrics.start_time_seconds)}`,
                bytes(latest.metrics.resident_memory_bytes)].join(" · "));
  drawPools(pool);
  if (pool)
    drawPool(pool);
}

function describeLocation({home, target, order, replicas}) {
  if (replicas.length > 1)
    return `Lives on ${replicas.join(", ")}.`;
  if (target === home)
    return `Lives on ${home}.` + (order.length > 1 ? ` Next in its order: ${order.slice(1).join(", ")}.` : "");
  return `Its home, ${home}, is out. ` + (target ? `For now it goes to ${target}.` : "No server takes it.");
}

function drawLocation(found) {
  say("location", found.home ? describeLocation(found) : found.error?.message ?? "");
  fill($("pointer"), {visibility: Number.isFinite(found.position) ? "visible" : "hidden",
                      transform: `rotate(${360 * (found.position ?? 0)})`}, []);
}

// ---- Fetching

async function locate() {
  const key = $("key").value, pool = chosenPool()?.name;
  const found = key && pool ? await ask("locate", {pool, key}).catch(error => ({error})) : {};
  if (key === $("key").value && pool === chosenPool()?.name)
    drawLocation(found);
}

async function fetchStatus() {
  const status = await ask("status"), {metrics} = status;
  const restarted = status.pid !== latest?.pid || metrics.start_time_seconds !== latest.metrics.start_time_seconds;
  [previous, latest, failure] = [restarted || failure ? null : latest, status, null];
  for (const byPool of [rings, hotKeys, histories])
    for (const name of byPool.keys())
      if (restarted || !status.pools.some(pool => pool.name === name))
        byPool.delete(name);
  status.pools.forEach(measure);
}

// What cannot be had is left out. If the proxy has gone, the next status will say so.
async function fetchDetails({name, layout, track_hot_keys: tracksHotKeys, metrics}) {
  const about = route => ask(route, {pool: name}).catch(() => null);
  await Promise.all([
    rings.get(name)?.layout !== layout && about("ring").then(ring => rings.set(name, ring)),
    tracksHotKeys && about("hot-keys").then(hot => hotKeys.set(name, hot)),
    metrics.clustered && about("proxies").then(answer => clusters = answer?.pools ?? []),
    locate(),
  ]);
}

async function watch() {
  for (;;) {
    await fetchStatus().catch(error => {
      failure = error.message;
      for (const name of histories.keys())
        remember(name, {});
    });
    draw();
    if (!failure && chosenPool()) {
      await fetchDetails(chosenPool());
      draw();
    }
    await new Promise(resolve => setTimeout(wake = resolve, INTERVAL));
  }
}

$("key").addEventListener("input", locate);
$("filter").addEventListener("input", draw);
$("servers").addEventListener("click", ({target}) => {
  if (target.tagName !== "BUTTON")
    return;
  const heading = target.textContent;
  order = {heading, descending: heading === order.heading ? !order.descending : target.matches(".figure *")};
  draw();
});
addEventListener("hashchange", () => {
  $("filter").value = "";
  drawLocation({});
  draw();
  wake();
});
watch();
