// The pieces that the sections share.

import {el} from './dom.js';
import {count, graph} from './figures.js';

export const tones = {UP: 'good', DEGRADED: 'warn', DOWN: 'bad', active: 'good', warming: 'info', ejected: 'bad', down: 'bad'};
export const pill = (text, state = text) => el(`span.pill.${tones[state] ?? 'info'}`, text);
export const note = text => text && el('span.note', text);
export const reason = text => text && el('span.reason', text);
export const section = (title, ...children) => el('section', {'data-key': title}, el('h2', title), children);

// shown ranks a list and returns its first items, with a button for the others. A rank is a coarse
// level that seldom changes, and equals keep their order, so that rows stay where they are.
export function shown(view, list, items, first, rank) {
  const more = view.more.get(list) ?? 0, limit = first + more;
  const ranked = items.map(item => [rank(item), item]).sort((a, b) => b[0] - a[0]).map(([, item]) => item);
  const button = (next, text) => el('button', {'data-key': `more ${list}`, 'data-list': list, 'data-more': next}, text);
  if (items.length > limit) return [ranked.slice(0, limit), button(2 * more + 50, `Showing ${count(limit)} of ${count(items.length)}. Show more`)];
  return [ranked, items.length > first && button(0, 'Show fewer')];
}

// A row is a key and its cells. Each cell repeats its column's name, which a narrow screen shows in place of the table's head.
export function table(kind, heads, rows) {
  return el(`table.${kind}`,
    el('thead', el('tr', heads.map(head => el('th', {scope: 'col'}, head)))),
    el('tbody', rows.map(([key, name, ...cells]) => el('tr', {'data-key': key},
      el('th', {scope: 'row'}, name),
      cells.map((cell, i) => el('td', {'data-label': heads[i + 1]}, cell))))));
}

export function trend(series, value, format, tone) {
  return el('div.trend', el('span', format(value(series.recent))), graph(series.points(value), tone));
}
