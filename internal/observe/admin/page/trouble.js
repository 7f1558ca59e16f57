// What is wrong now, and what went wrong in the last minutes.

import {el} from './dom.js';
import {ago, clock, elapsed, exact} from './figures.js';
import {total} from './history.js';
import {note, reason, section, shown, table, tones} from './parts.js';

const losing = 3; // the harm from which requests or signals fail

const problem = (key, tone, title, age, text, ...more) =>
  el(`li.${tone}`, {'data-key': key}, el('strong', title), note(age), el('span.text', text), more);

// replay says what became of dropped or left signals, and how to send them again.
export function replay(report, key) {
  const [text, command] = [report.undelivered, report.replays].map(texts => Object.hasOwn(texts ?? {}, key) && texts[key]);
  return text && el('span.replay.reason', text,
    command && [' To replay: ', el('span.copyable', el('code.command', {tabindex: 0}, command), el('button.copy', {'aria-label': `Copy the command for ${key}`}, 'Copy'))]);
}

export function problems(report, view) {
  const {time, reload, upgrade} = report;
  const notUp = report.health.components.filter(c => c.status !== 'UP' && view.matches(c.kind, c.name, c.status, c.reason));
  const [components, more] = shown(view, 'problems', notUp, 5, c => 2 * c.harm + c.required);
  const left = Object.keys(report.undelivered ?? {}).filter(key => key.startsWith('dead-letter/') && view.matches(key));
  const items = [
    ...components.map(c => problem(`${c.kind} ${c.name ?? ''}`, c.harm >= losing ? 'bad' : 'warn',
      [c.kind, c.name, 'is', c.status].filter(word => word).join(' '),
      `for ${elapsed(c.since, time)}`, c.reason, c.kind === 'signals' && replay(report, c.name), c.kind === 'spool' && replay(report, `spool/${c.name}`))),
    reload.error && problem('reload', 'warn', 'The last reload failed; the former config serves', ago(reload.last, time), reload.error),
    upgrade.error && problem('upgrade', 'warn', 'The last upgrade failed; the former binary serves', ago(upgrade.failed_at, time), upgrade.error),
    upgrade.former && !upgrade.former.ended && !upgrade.former.pending && problem('former', 'info', 'The former process is draining', `for ${elapsed(report.started, time)}`,
      `${exact(total(Object.values(upgrade.former.dropped ?? {}).map(total)))} of its signals were dropped so far`),
    ...left.map(key => problem(key, 'info', 'Dead letters that no route writes any more', null, null, replay(report, key))),
  ].filter(item => item);
  return el('section.problems', {'data-key': 'problems'}, items.length && el('ul', items), more);
}

export function incidents(report, view) {
  const since = new Map(report.health.components.map(c => [[c.kind, c.name, c.status].join(), Date.parse(c.since)]));
  const amongProblems = i => Date.parse(i.last) >= since.get([i.kind, i.name, i.what].join());
  const matching = report.incidents.filter(i => !amongProblems(i) && view.matches(i.kind, i.name, i.pool, i.what, i.detail));
  const [rows, more] = shown(view, 'incidents', matching, 5, i => i.rank);
  const when = time => [ago(time, report.time), reason(clock(time))];
  return rows.length && section('Last 15 minutes', el('div.card',
    table('incidents', ['Where', 'What', 'Count', 'First', 'Last'], rows.map(i => [
      JSON.stringify([i.kind, i.name, i.pool, i.what, i.first, i.detail?.replace(/\d/g, '')]),
      i.kind === 'route' ? [i.name || el('i', 'no route'), note(i.pool && `→ ${i.pool}`)] : `${i.kind} ${i.name ?? ''}`,
      [el(`strong.${tones[i.what] ?? (i.error ? 'bad' : 'soft')}`, i.what), reason(i.detail)],
      exact(i.count), when(i.first), when(i.last),
    ])), more));
}
