// Usage: node github.mjs URL SECRET BYTES. Posts one delivery with GitHub's headers, and prints the status.
import { sign } from '@octokit/webhooks-methods';

const [url, secret, bytes] = process.argv.slice(2);
const body = JSON.stringify({ text: 'x'.repeat(Number(bytes)) });
const response = await fetch(url, {
  method: 'POST',
  body,
  headers: {
    'Content-Type': 'application/json',
    'X-GitHub-Event': 'push',
    'X-GitHub-Delivery': bytes,
    'X-Hub-Signature-256': await sign(secret, body),
  },
});
console.log(response.status);
