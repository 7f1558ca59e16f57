// Numbers as short text and as small graphs. NaN stands for "nothing to measure".

import {svg} from './dom.js';

const digits = new Intl.NumberFormat('en', {maximumSignificantDigits: 3});
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});
const tenths = new Intl.NumberFormat('en', {maximumFractionDigits: 1});
const known = format => value => Number.isFinite(value) ? format(value) : '–';

export const count = known(n => n < 100 ? tenths.format(n) : n < 1e5 ? tenths.format(Math.round(n)) : compact.format(n));
export const exact = known(n => tenths.format(n));
export const percent = known(r => r > 0 && r < 0.001 ? '<0.1%' : `${tenths.format(100 * r)}%`);
export const latency = known(s => s < 1 ? `${digits.format(s * 1e3)} ms` : `${digits.format(s)} s`);

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${count(bytes / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

export const elapsed = (from, to) => duration((Date.parse(to) - Date.parse(from)) / 1e3);

export function duration(seconds) {
  const s = Math.max(0, Math.round(seconds));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} days`;
}

export const ago = (from, to) => `${elapsed(from, to)} ago`;
export const clock = time => new Date(time).toLocaleTimeString();

// graph starts at zero, and stretches a history that is still short over its width.
export function graph(points, tone) {
  points = points.map(([age, value]) => [age, value || 0]);
  const top = Math.max(...points.map(([, value]) => value), 0);
  const span = points[0]?.[0] || 1;
  const xy = points.map(([age, value]) => [(100 - 100 * age / span).toFixed(1), (29 - 26 * value / (top || 1)).toFixed(1)]);
  const line = `M${xy.join('L')}`;
  return svg('svg', {class: `graph ${top ? tone : 'flat'}`, viewBox: '0 0 100 30', preserveAspectRatio: 'none', 'aria-hidden': true},
    xy.length > 1 && [svg('path', {class: 'area', d: `${line}V30H${xy[0][0]}Z`}), svg('path', {class: 'line', d: line})]);
}

export function bar(share) {
  return svg('svg', {class: 'bar', 'aria-hidden': true}, svg('rect', {width: `${(100 * share || 0).toFixed(1)}%`, height: '100%'}));
}
