#!/bin/sh
# An impatient client: it gives up after a second, and tries again with the same key.
# Usage: order.sh KEY [URL [ITEM]]
exec curl --silent --max-time 1 --retry 10 --retry-delay 1 --write-out ' %{http_code}\n' \
	--header "Idempotency-Key: ${1:?give a key that is new for each order}" \
	--data "{\"item\":\"${3:-tea}\"}" "${2:-http://127.0.0.1:8080}/orders"
