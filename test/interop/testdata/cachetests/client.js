// Runs the suite against the cache at a URL, and prints its required and optimal tests for a proxy as JSON.
// As in the suite's own tables, a test fails if one that it depends on does.

import {createRequire} from 'node:module';
import {getResults, runTests} from 'http-cache-tests/client/runner.mjs';
import suites from 'http-cache-tests/tests/index.mjs';

const fetch = createRequire(import.meta.url)('node-fetch');
await runTests(suites, fetch, false, process.argv[2]);

const results = getResults();
const tests = new Map(suites.flatMap(suite => suite.tests).map(test => [test.id, test]));

function failure(id) {
  if (results[id] !== true) return String(results[id]);
  const failed = tests.get(id).depends_on?.find(failure);
  return failed ? `it depends on ${failed}` : '';
}

const counted = [...tests.values()].filter(test => !test.browser_only && test.kind !== 'check');
console.log(JSON.stringify(counted.map(({id, kind = 'required'}) => ({id, kind, failure: failure(id)}))));
