// Draws the metrics that actions report by themselves.

import {el} from './dom.js';
import {count, percent, size} from './figures.js';
import {total} from './history.js';
import {note, reason, section, shown, table, trend} from './parts.js';

const heading = label => label[0].toUpperCase() + label.slice(1).replaceAll('_', ' ');

function sampleSection(report, view, title, all) {
  const matching = all.filter(row => view.matches(title, ...row.labels.map(label => label.value)));
  const [rows, more] = shown(view, `samples ${title}`, matching, 10, row => Math.ceil(Math.log10(1 + total(row.counts))));
  const gauges = report.samples.filter(s => s.metric.section === title && s.metric.gauge);
  const columns = Object.keys(all[0].counts);
  return rows.length && section(title, el('div.card',
    gauges.map(gauge => el('div.title', note(`${size(gauge.value)} in memory`))),
    table('samples', [heading(all[0].labels[0].name), 'Requests/s', ...columns.map(heading)], rows.map(({key, labels, counts, series}) => [
      key,
      [labels[0].value, labels.slice(1).map(label => note(`→ ${label.value}`))],
      trend(series, span => span.rate('requests'), count, 'info'),
      ...columns.map(column => [percent(series.recent.ratio(column, 'requests')), reason(`${count(counts[column])} in all`)]),
    ])), more));
}

export function sampleSections(report, view) {
  return [...Map.groupBy(report.sampleRows, row => row.section)].map(([title, rows]) => sampleSection(report, view, title, rows));
}
