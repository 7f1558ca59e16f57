// Usage: node client.mjs fetch|http2 NAME...
// POSTs each file NAME, prints the status, and writes the response to NAME.response.
import { once } from 'node:events';
import fs from 'node:fs';
import http2 from 'node:http2';
import { buffer } from 'node:stream/consumers';

const { BASE, QUERY, NOTE } = process.env;
const [library, ...names] = process.argv.slice(2);
const session = library === 'http2' ? http2.connect(BASE) : null;

async function withFetch(name) {
  const body = name === 'streamed' ? fs.createReadStream(name) : fs.readFileSync(name);
  const response = await fetch(`${BASE}/${name}${QUERY}`, { method: 'POST', headers: { 'x-note': NOTE }, body, duplex: 'half' });
  return [response.status, Buffer.from(await response.arrayBuffer())];
}

async function withHTTP2(name) {
  const headers = { ':method': 'POST', ':path': `/${name}${QUERY}`, 'x-note': NOTE };
  if (name !== 'streamed') headers['content-length'] = fs.statSync(name).size;
  const stream = session.request(headers);
  fs.createReadStream(name).pipe(stream);
  const [head] = await once(stream, 'response');
  return [head[':status'], await buffer(stream)];
}

for (const name of names) {
  const [status, response] = await (session ? withHTTP2(name) : withFetch(name));
  fs.writeFileSync(`${name}.response`, response);
  console.log(status);
}
session?.close();
