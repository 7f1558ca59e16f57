// Draws a report. A long list shows what does the most harm first, and the rest on request.

import {el} from './dom.js';
import {ago, bar, count, duration, elapsed, exact, graph, latency, percent, size} from './figures.js';
import {Spans, sum, total} from './history.js';
import {note, pill, reason, section, shown, table, trend} from './parts.js';
import {sampleSections} from './samples.js';
import {incidents, problems, replay} from './trouble.js';

const requests = span => span.rate('requests');
const errors = span => span.ratio('errors', 'requests');
const clientErrors = span => span.ratio('clientErrors', 'requests');
const p99 = span => span.quantile(0.99);
const delivered = span => span.rate('delivered');
const componentsOf = (report, kind) => new Map(report.health.components.filter(c => c.kind === kind).map(c => [c.name, c]));

export function summary(report) {
  return [
    pill(report.health.status),
    el(report.health.ready ? 'span' : 'strong.bad', report.health.ready ? 'ready' : 'not ready'),
    el('span', `${report.upgrade.former ? 'upgraded, ' : ''}up ${elapsed(report.started, report.time)}`),
    el('span', reloaded(report)),
    el('span', report.version),
    ...report.store ? [el(report.store.up ? 'span' : 'strong.bad', `store ${report.store.address} ${report.store.up ? 'connected' : 'away'}`)] : [],
  ];
}

function reloaded({reload, time}) {
  if (!reload.last) return 'never reloaded';
  return `${reload.error ? 'reload failed' : 'reloaded'} ${ago(reload.last, time)}`;
}

function tiles(report) {
  const traffic = new Spans(report.routes.map(r => r.series.recent)), signals = new Spans(report.queues.map(q => q.series.recent));
  const timeline = report.timeline ?? [];
  const tile = (title, figure, detail, tone, value) => el('div.tile', el('h3', title), el('b', figure), note(detail),
    graph(timeline.map(point => [Date.parse(timeline.at(-1).end) - Date.parse(point.end), value(point)]), tone));
  const sinceStart = value => `${count(sum(report.routes.map(value)))} since the start`;
  const overHTTP3 = sum((report.tls_listeners ?? []).map(l => l.http3?.connections ?? 0));
  const connected = `${count(report.connections)} connected` + (overHTTP3 ? `, ${count(overHTTP3)} by HTTP/3` : '');
  return el('section.tiles', {'data-key': 'tiles'},
    tile('Requests/s', count(requests(traffic)), sinceStart(r => total(r.codes)), 'info', p => p.requests / p.seconds),
    tile('Errors', percent(errors(traffic)), '5xx, gRPC and cut', 'bad', p => p.errors / p.requests),
    tile('4xx', percent(clientErrors(traffic)), `${percent(traffic.ratio('rateLimited', 'requests'))} rate-limited`, 'warn', p => p.client_errors / p.requests),
    tile('Latency p99', latency(p99(traffic)), `p50 ${latency(traffic.quantile(0.5))}`, 'time', p => p.p99),
    tile('Commands in flight', count(report.inflight), connected, 'info', p => p.inflight),
    report.queues.length &&
      tile('Signals/s', count(delivered(signals)), `${count(sum(report.queues.map(q => q.pending)) + total(report.upgrade.former?.pending))} pending`, 'good', p => p.delivered / p.seconds));
}

// poolOf names a row's pool, with its part of a split.
function poolOf(route, split) {
  if (!split) return route.pool && `→ ${route.pool}`;
  const share = split.find(s => s.pool === route.pool);
  if (!share) return "gw's own responses, before a pool is chosen";
  return `→ ${route.pool}, weight ${share.weight} (${percent(share.weight / sum(split.map(s => s.weight)))})`;
}

function routes(report, view) {
  const splits = new Map(Object.entries(report.splits ?? {}));
  // A row's incidents, the most harmful first. Among equals, the busier route comes first.
  const incidents = Map.groupBy(report.incidents.filter(i => i.kind === 'route'), i => JSON.stringify([i.name ?? '', i.pool ?? '']));
  const troubles = ({name, pool}) => incidents.get(JSON.stringify([name, pool])) ?? [];
  const rank = route => 100 * (troubles(route)[0]?.rank ?? 0) + Math.ceil(Math.log10(1 + total(route.codes)));
  const withPools = new Set(report.routes.filter(r => r.pool).map(r => r.name));
  const passthrough = new Set(report.tunnels.map(t => t.route));
  const listed = r => total(r.codes) || r.name && !passthrough.has(r.name) && (r.pool || !withPools.has(r.name));
  const matching = report.routes.filter(r => listed(r) && view.matches(r.name, r.pool, ...troubles(r).flatMap(i => [i.what, i.detail])));
  const [rows, more] = shown(view, 'routes', matching, 15, rank);
  return rows.length && section('Routes', el('div.card',
    table('routes', ['Route', 'Requests/s', 'Errors', 'Latency p99', 'p50', '4xx'], rows.map(route => {
      const {name, pool, series} = route;
      const worst = troubles(route).find(i => i.rank);
      return [
        JSON.stringify([name, pool]),
        [name || el('i', 'no route'), note(poolOf(route, splits.get(name))), reason(worst && `${worst.error ? 'last error' : 'last refusal'}: ${worst.what}, ${ago(worst.last, report.time)}`), reason(worst?.detail)],
        trend(series, requests, count, 'info'),
        trend(series, errors, percent, 'bad'),
        trend(series, p99, latency, 'time'),
        latency(series.recent.quantile(0.5)),
        percent(clientErrors(series.recent)),
      ];
    })), more));
}

function tunnels(report, view) {
  const matching = report.tunnels.filter(t => view.matches(t.listener, t.route, t.pool));
  const [rows, more] = shown(view, 'tunnels', matching, 10, t => Math.sign(t.series.recent.rise('failed')));
  return rows.length && section('TCP connections', el('div.card',
    table('tunnels', ['Listener or route', 'Open', 'New/s', 'Received/s', 'Sent/s', 'Refused or cut'], rows.map(t => {
      const {recent} = t.series, bytes = name => Number.isFinite(recent.rate(name)) ? size(recent.rate(name)) : count(NaN);
      return [
        JSON.stringify([t.listener, t.route, t.pool]),
        [t.listener ?? t.route, note(`${t.listener ? 'tcp' : 'passthrough'} → ${t.pool}`)],
        trend(t.series, span => span.to.open, count, 'info'),
        trend(t.series, span => span.rate('begun'), count, 'info'),
        bytes('received'),
        bytes('sent'),
        byReason({...t.outcomes, closed: 0}, 'bad', recent.rise('failed')),
      ];
    })), more));
}

function pools(report, view) {
  const health = componentsOf(report, 'pool');
  const matching = pool => pool.endpoints.filter(e => view.matches(pool.name, e.address, e.state, e.health, e.reason));
  const listed = report.pools.filter(p => view.matches(p.name, health.get(p.name).status) || matching(p).length);
  const [cards, more] = shown(view, 'pools', listed, 8, p => health.get(p.name).harm ?? 0);
  return cards.length && section('Pools', cards.map(p => pool(report, p, health.get(p.name).status, matching(p), view)), more);
}

// endpointHarm follows the levels of health.EndpointHarm.
function endpointHarm(e) {
  if (e.health === 'DOWN') return 4;
  if (e.state === 'ejected' || e.state === 'down' || e.symptom === 'stuck' || e.symptom === 'overloaded') return 3;
  return e.symptom || e.health === 'DEGRADED' && e.fail_count >= 10 ? 2 : e.health === 'DEGRADED' ? 1 : 0;
}

function endpointReason(e, time) {
  if (!e.reason) return null;
  if (e.symptom === 'stuck') return e.reason; // it has an age of its own
  return e.last_failure && e.reason.includes('last failure') ? `${e.reason}, ${ago(e.last_failure, time)}` : `${e.reason}, for ${elapsed(e.since, time)}`;
}

// recentShare is a note of how many of an endpoint's recent attempts a counter took, if any.
function recentShare(e, counter, what) {
  return reason(e.series.recent.rise(counter) > 0 && `${percent(e.series.recent.ratio(counter, 'attempts'))} ${what}`);
}

function removedRow(e, i, time) {
  return [`removed ${i} ${e.address}`, [el('code', e.address), reason(endpointReason(e, time))], pill(e.state), '', '', '', count(e.inflight), count(e.connections)];
}

function pool(report, {name, balance, required, endpoints, removed = []}, status, matching, view) {
  const attempts = sum(endpoints.map(e => e.series.recent.rise('attempts')));
  const active = endpoints.filter(e => e.state === 'active').length;
  const [rows, more] = shown(view, `pool ${name}`, matching, 10, endpointHarm);
  const [leaving, moreLeaving] = shown(view, `removed ${name}`, removed.filter(e => view.matches(name, e.address, e.state)), 10, () => 0);
  return el('div.card', {'data-key': `pool ${name}`},
    el('div.title', el('h3', name), pill(status),
      note([balance, required && 'required', `${count(active)} of ${count(endpoints.length)} active`].filter(s => s).join(' · '))),
    rows.length + leaving.length && table('endpoints', ['Endpoint', 'State', 'Share', 'Latency', 'Failures', 'In flight', 'Connections'], rows.map(e => {
      const share = e.series.recent.rise('attempts') / attempts;
      return [
        e.address,
        [el('code', e.address), note([e.weight > 1 && `weight ${e.weight}`, e.drain && 'drain', e.backup && 'backup'].filter(s => s).join(' · ')), reason(endpointReason(e, report.time))],
        e.state === 'active' && e.health !== 'UP' ? pill(`${e.symptom ?? 'active'}, ${e.health}`, e.health) : pill(e.state),
        el('div.trend', el('span', percent(share)), bar(share)),
        latency(e.latency || NaN),
        [percent(e.series.recent.ratio('failures', 'attempts')), recentShare(e, 'shed', 'shed'), recentShare(e, 'hedges', 'hedged')],
        count(e.inflight),
        count(e.connections),
      ];
    }).concat(leaving.map((e, i) => removedRow(e, i, report.time)))), more, moreLeaving);
}

// byReason is a total since the start. It has a colour only while it rises.
function byReason(counts, tone, rising) {
  const parts = Object.entries(counts ?? {}).filter(([, n]) => n).map(([why, n]) => reason(`${exact(n)} ${why}`));
  return parts.length ? [el(rising ? `strong.${tone}` : 'span', exact(total(counts))), parts, reason('since the start')] : '0';
}

function queues(report, view) {
  const health = componentsOf(report, 'signals');
  const inFormer = new Map(Object.entries(report.upgrade.former?.pending ?? {}));
  const matching = report.queues.filter(q => view.matches(q.route, health.get(q.route).status, health.get(q.route).reason));
  const [rows, more] = shown(view, 'queues', matching, 10, q => health.get(q.route).harm ?? 0);
  return rows.length && section('Signals', el('div.card',
    table('queues', ['Route', 'Delivered/s', 'Pending', 'Batch', 'Wait p99', 'Dropped', 'Rejected'], rows.map(q => {
      const {status} = health.get(q.route), {recent} = q.series;
      return [
        q.route,
        [
          `${q.route} `, pill(status), reason(`${size(q.bytes)} in memory`),
          reason(q.spool_max_bytes && `${size(q.spool_bytes)} of ${size(q.spool_max_bytes)} in the spool (${percent(q.spool_bytes / q.spool_max_bytes)})`),
          reason(q.parked && `${exact(q.parked)} parked${q.parked_cause ? `: the sink ${q.parked_cause}` : ''}`),
          reason(q.paused && 'paused until the former process has drained'),
          reason(q.retrying && `${count(q.retrying)} await a retry`),
          reason(status !== 'UP' && !q.parked && q.sink_failure && `the sink ${q.sink_failure.cause}, ${ago(q.sink_failure.last, report.time)}`),
          status === 'UP' && replay(report, q.route), // else it is among the problems
        ],
        trend(q.series, delivered, count, 'good'),
        [trend(q.series, span => span.to.pending, count, 'warn'), reason(q.oldest_age >= 1 && `the oldest for ${duration(q.oldest_age)}`),
          reason(inFormer.has(q.route) && `and ${exact(inFormer.get(q.route))} in the former process`)],
        count(recent.ratio('batched', 'batches')),
        latency(p99(recent)),
        byReason(q.dropped, 'bad', recent.rise('dropped')),
        byReason(q.rejected, 'warn', recent.rise('rejected')),
      ];
    })), more));
}

export function sections(report, view) {
  const lists = [incidents, routes, tunnels, pools, queues, sampleSections].flatMap(draw => draw(report, view)).filter(list => list);
  return [problems(report, view), tiles(report), ...lists.length ? lists : [el('p.note', 'No route, pool or endpoint matches.')]];
}
