#!/usr/bin/env bash
# Checks the files under deploy/ with the programs that read them.
set -euo pipefail
cd "$(dirname "$0")"

for need in promtool:prometheus kubectl:kubernetes-client helm:kubernetes-helm systemd-analyze:systemd; do
	if ! command -v "${need%:*}" >/dev/null; then
		echo "${need%:*} is missing: install ${need#*:}" >&2
		exit 1
	fi
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "== alert rules"
promtool check rules prometheus/alerts.yaml
promtool test rules prometheus/alerts_test.yaml

echo "== Kubernetes manifests"
kubectl kustomize kubernetes | grep '^kind:'
kubectl kustomize kubernetes-broker | grep '^kind: Deployment'

echo "== Helm chart"
# It is a copy, since helm prints a notice for a symbolic link.
if ! diff -u helm/gw-ingress/alerts.yaml prometheus/alerts.yaml; then
	echo "run: cp deploy/prometheus/alerts.yaml deploy/helm/gw-ingress/" >&2
	exit 1
fi
helm lint --strict helm/gw-ingress
if ! helm/render.sh | diff -u kubernetes/ingress.yaml -; then
	echo "edit the chart, and then run: deploy/helm/render.sh >deploy/kubernetes/ingress.yaml" >&2
	exit 1
fi
# The last object's spec is a file of rules.
helm template gw-ingress helm/gw-ingress --api-versions monitoring.coreos.com/v1 --show-only templates/monitors.yaml |
	sed -n '/^  groups:/,$s/^  //p' >"$scratch/rules.yaml"
promtool check rules "$scratch/rules.yaml"
grep -q 'up{job="gw-ingress"}' "$scratch/rules.yaml"

echo "== systemd unit"
# verify wants the program to exist, and only warns of a misspelt key.
sed 's|/usr/bin/gw|/bin/true|' systemd/gw.service >"$scratch/gw.service"
if ! findings=$(systemd-analyze verify "$scratch/gw.service" 2>&1) || [[ $findings == *gw.service* ]]; then
	echo "$findings" >&2
	exit 1
fi

echo "== scripts"
for script in dist.sh deb/postinst deb/prerm deb/postrm; do
	bash -n "$script"
done

echo "== metric names and configs"
go test .
