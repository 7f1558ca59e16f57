// Turns the counters of successive reports into rates and quantiles.

const graphSeconds = 60;
const figureSeconds = 10;

export const sum = values => values.reduce((a, b) => a + b, 0);
export const total = counts => sum(Object.values(counts ?? {}));

// A Span is what one route, endpoint or queue counted between two reports.
class Span {
  constructor(from, to) {
    Object.assign(this, {from, to});
  }
  rise(name) {
    return Math.max(0, this.to[name] - this.from[name]);
  }
  rate(name) {
    return this.rise(name) / this.rise('time');
  }
  ratio(part, whole) {
    return this.rise(part) / this.rise(whole);
  }
  // buckets are [value, count].
  buckets() {
    const before = new Map(this.from.fine);
    return (this.to.fine ?? []).map(([value, n]) => [value, n - (before.get(value) ?? 0)]).filter(([, n]) => n > 0);
  }
  // quantile is NaN if nothing was counted.
  quantile(q) {
    const buckets = this.buckets();
    let rank = q * sum(buckets.map(([, n]) => n));
    return buckets.find(([, n]) => (rank -= n) <= 0)?.[0] ?? NaN;
  }
}

// Spans adds up the rises of its parts. A sum of their totals would fall when a reload removes one.
export class Spans extends Span {
  constructor(parts) {
    super();
    this.parts = parts;
  }
  rise(name) {
    return sum(this.parts.map(part => part.rise(name)));
  }
  rate(name) {
    const rates = this.parts.map(part => part.rate(name)).filter(Number.isFinite);
    return rates.length ? sum(rates) : NaN;
  }
  buckets() {
    return this.parts.flatMap(part => part.buckets()).sort((a, b) => a[0] - b[0]);
  }
}

class Series {
  readings = [];

  add(reading) {
    this.readings.push(reading);
    while (this.readings.length > 2 && reading.time - this.readings[0].time > graphSeconds) this.readings.shift();
    const from = this.readings.find(r => r !== reading && reading.time - r.time <= figureSeconds);
    this.recent = new Span(from ?? this.readings.at(-2) ?? reading, reading);
    return this;
  }

  // points are [age in seconds, value], oldest first.
  points(value) {
    const now = this.readings.at(-1).time;
    return this.readings.slice(1).map((to, i) => [now - to.time, value(new Span(this.readings[i], to))]);
  }
}

let known = new Map(), started, latest;

// record gives each route, endpoint and queue of a report a series, and forgets those that are gone.
export function record(report, time) {
  if (report.started !== started || time <= latest) known.clear(); // a restart, or a clock set back
  started = report.started;
  latest = time;
  const former = known;
  known = new Map();
  const track = (owner, path, reading) => {
    const key = JSON.stringify(path);
    owner.series = (former.get(key) ?? new Series()).add({time, ...reading});
    known.set(key, owner.series);
  };

  for (const route of report.routes ??= []) {
    track(route, ['route', route.name, route.pool], {
      requests: total(route.codes), errors: route.errors, clientErrors: route.client_errors,
      rateLimited: route.outcomes?.rate_limited ?? 0, fine: route.duration.fine,
    });
  }
  for (const tunnel of report.tunnels ??= []) {
    const {open, received, sent, outcomes} = tunnel;
    track(tunnel, ['tunnel', tunnel.listener, tunnel.route, tunnel.pool], {open, received, sent, begun: open + total(outcomes), failed: total(outcomes) - outcomes.closed});
  }
  for (const pool of report.pools ??= []) {
    for (const endpoint of pool.endpoints ??= []) {
      track(endpoint, ['endpoint', pool.name, endpoint.address], {attempts: endpoint.attempts, failures: endpoint.failures, shed: endpoint.shed, hedges: endpoint.hedges});
    }
  }
  // The counters that differ only in their last label make a row.
  const counters = (report.samples ??= []).filter(s => s.metric.section && !s.metric.gauge);
  report.sampleRows = [...Map.groupBy(counters, s => JSON.stringify([s.metric.name, s.labels.slice(0, -1)]))].map(([key, samples]) => {
    const counts = Object.fromEntries(samples.map(s => [s.labels.at(-1).value, s.value]));
    const row = {key, section: samples[0].metric.section, labels: samples[0].labels.slice(0, -1), counts};
    track(row, ['samples', key], {...counts, requests: total(counts)});
    return row;
  }).sort((a, b) => a.key.localeCompare(b.key));
  for (const queue of report.queues ??= []) {
    track(queue, ['queue', queue.route], {
      delivered: queue.delivered, pending: queue.pending, dropped: total(queue.dropped), rejected: total(queue.rejected),
      batched: queue.batch_size.sum, batches: sum(queue.batch_size.counts ?? []), fine: queue.wait.fine,
    });
  }
}
