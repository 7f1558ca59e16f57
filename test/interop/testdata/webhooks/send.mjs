// Signs webhooks with each maker's library, posts them to gw, and prints the statuses.
import { sign } from '@octokit/webhooks-methods';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';
import { Webhook as SvixWebhook } from 'svix';

const [url, secret, otherSecret] = process.argv.slice(2);
const body = '{"name": "Zoë 🎉",\n "n": 1}';

const signers = {
  github: async key => ({ 'X-Hub-Signature-256': await sign(key, body) }),
  stripe: (key, timestamp) => ({
    'Stripe-Signature': Stripe.webhooks.generateTestHeaderString({ payload: body, secret: key, timestamp }),
  }),
  standard: (key, timestamp) => ({
    'webhook-id': 'msg_1',
    'webhook-timestamp': String(timestamp),
    'webhook-signature': new Webhook(key).sign('msg_1', new Date(timestamp * 1000), body),
  }),
  svix: (key, timestamp) => ({
    'svix-id': 'msg_1',
    'svix-timestamp': String(timestamp),
    'svix-signature': new SvixWebhook(key).sign('msg_1', new Date(timestamp * 1000), body),
  }),
};

for (const [scheme, signer] of Object.entries(signers)) {
  const now = Math.floor(Date.now() / 1000);
  const post = async (key, timestamp, sent) => {
    const headers = { 'Content-Type': 'application/json', ...(await signer(key, timestamp)) };
    const response = await fetch(`${url}/${scheme}`, { method: 'POST', headers, body: sent });
    await response.text();
    return response.status;
  };
  console.log(scheme,
    'signed', await post(secret, now, body),
    'changed', await post(secret, now, body + ' '),
    'foreign', await post(otherSecret, now, body),
    'old', await post(secret, now - 600, body));
}
