// Polls /status and keeps the page in step with it.

import {patch} from './dom.js';
import {clock} from './figures.js';
import {record} from './history.js';
import {sections, summary} from './view.js';

const silenceMillis = 2500; // after which gw counts as not responding
const $ = id => document.getElementById(id);
const view = {
  more: new Map(), // further rows asked for, by list
  matches(...words) {
    const wanted = $('filter').value.trim().toLowerCase();
    return words.some(word => (word ?? '').toLowerCase().includes(wanted));
  },
};
let report;

function draw() {
  if (!report) return;
  patch($('summary'), summary(report));
  patch($('main'), sections(report, view));
}

function showSilence(cause) {
  const text = `No response from gw (${cause}).` + (report ? ` This is its state at ${clock(report.time)}.` : '');
  if ($('offline').textContent !== text) $('offline').textContent = text; // each change is read aloud
  $('offline').hidden = false;
  document.title = 'gw: no response';
}

async function get(path) {
  const silence = setTimeout(showSilence, silenceMillis, 'it is silent');
  const response = await fetch(path, {signal: AbortSignal.timeout(10000)}).finally(() => clearTimeout(silence));
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

// A hidden tab shows only its title, for which /health is enough.
async function refresh() {
  let health;
  if (report && document.hidden) {
    health = await get('health');
  } else {
    const next = await get('status');
    if (report && next.version !== report.version) location.reload(); // for the new binary's own page
    record(next, Date.parse(next.time) / 1e3);
    report = next;
    health = report.health;
    draw();
  }
  $('offline').hidden = true;
  document.title = `gw: ${health.status}`;
}

async function poll() {
  const began = performance.now();
  // A large gateway is asked less often, so that watching it costs it little.
  const pause = await refresh().then(() => 5 * (performance.now() - began), error => showSilence(error.message));
  setTimeout(poll, Math.min(5000, Math.max(1000, pause ?? 0)));
}

$('filter').addEventListener('input', draw);
$('main').addEventListener('click', ({target: button}) => {
  if (button.matches('.copy')) {
    getSelection().selectAllChildren(button.previousSibling);
    document.execCommand('copy'); // navigator.clipboard needs HTTPS or localhost
  } else if (button.dataset.list) {
    view.more.set(button.dataset.list, Number(button.dataset.more));
    draw();
    if (button.matches(':focus-visible')) button.scrollIntoView({block: 'nearest'});
  }
});
poll();
