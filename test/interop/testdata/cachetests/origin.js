// Runs the suite's origin on a free port of loopback, and prints the port.

import net from 'node:net';

// The suite's own call would listen on every address.
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function () {
  return listen.call(this, 0, '127.0.0.1');
};
Object.assign(process.env, {npm_config_protocol: 'http', npm_config_port: '0', npm_config_pidfile: 'origin.pid'});
await import('http-cache-tests/server/server.mjs');
