apiVersion: v2
name: gw-ingress
description: gw as a cluster's controller for Ingresses and Gateway API
type: application
version: 0.1.0
appVersion: dev
