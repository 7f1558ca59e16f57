#!/usr/bin/env bash
# Prints deploy/kubernetes/ingress.yaml: the chart with its default values.
set -euo pipefail
cd "$(dirname "$0")"

echo "# gw as the cluster's ingress controller. docs/kubernetes.md explains it."
echo "# Set the image below to the one that you built from deploy/Dockerfile."
echo "# Generated from the chart by: deploy/helm/render.sh >deploy/kubernetes/ingress.yaml"
# Versions of Helm differ in their blank lines.
helm template gw-ingress gw-ingress --namespace gw-ingress --set createNamespace=true --api-versions gateway.networking.k8s.io/v1 |
	grep -v -e '^# Source: ' -e '^$'
