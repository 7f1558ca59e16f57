package main

import (
	"fmt"
	"os"
	"strings"
	"text/template"
)

// The peers add no forwarding headers and keep no metrics, while gw does both:
// the comparison leans their way.

const nginxConfig = `
daemon off;
{{if .Unpinned}}worker_processes 2;{{else}}master_process off;{{end}}
{{if .Root}}user root;{{end}}
pid {{.Dir}}/nginx.pid;
error_log stderr crit;
events { worker_connections 4096; }
http {
  access_log off;
  keepalive_requests 1000000000;
  client_max_body_size 0;
  {{range .Temp}}{{.}}_temp_path {{$.Dir}}/{{.}};
  {{end}}
  {{if .CacheDir}}proxy_cache_path {{.CacheDir}} keys_zone=pages:1m use_temp_path=off;{{end}}
  upstream app {
    {{if .LeastTime}}least_time header;{{else if .Faults}}least_conn;{{end}}
    {{range .Endpoints}}server {{.}} {{if $.Overload}}max_conns={{$.Workers}} max_fails=0{{end}};
    {{end}}
    keepalive 1024;
    keepalive_requests 1000000000;
  }
  server {
    listen {{.Address}} backlog=4096 {{if .Unpinned}}reuseport{{end}} {{if .TLS}}ssl{{end}} {{if .H2In}}http2{{end}};
    {{if .TLS}}
    ssl_certificate {{.Cert}};
    ssl_certificate_key {{.Cert}};
    ssl_protocols TLSv1.3;
    ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
    {{end}}
    {{if .Site}}
    location /static/ {
      root {{.Site}};
      open_file_cache max=1000;
      {{if .Sendfile}}sendfile on; tcp_nopush on;{{end}}
    }
    {{end}}
    location / {
      {{if .CacheDir}}
      proxy_cache pages;
      proxy_cache_valid 200 1h;
      proxy_buffer_size 8k;
      open_file_cache max=1000;
      {{end}}
      {{if .Gzip}}
      gzip on;
      gzip_types application/json;
      proxy_buffer_size 64k;
      proxy_buffers 4 64k;
      {{end}}
      {{if .GRPC}}grpc_pass grpc://app;{{else}}proxy_pass http://app;{{end}}
      proxy_http_version 1.1;
      {{if .Upgrades}}
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection upgrade;
      {{else}}
      proxy_set_header Connection "";
      {{end}}
      {{if .Faults}}proxy_next_upstream error timeout http_500;{{end}}
      {{if .Large}}
      proxy_buffering off;
      proxy_buffer_size 256k;
      proxy_buffers 4 256k;
      client_body_buffer_size 512k;
      {{end}}
    }
  }
}
`

const haproxyConfig = `
global
  nbthread {{if .Unpinned}}2{{else}}1{{end}}
  maxconn 2048
  {{if .Large}}tune.bufsize 131072
  tune.pipesize 1048576{{end}}
  {{if .TLS}}ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256{{end}}
defaults
  mode {{if .TCP}}tcp{{else}}http{{end}}
  timeout connect 2s
  timeout client 1m
  timeout server 1m
  {{if .Large}}option splice-response
  option splice-request{{end}}
frontend public
  bind {{.Address}} {{if .TLS}}ssl crt {{.Cert}} alpn h2,http/1.1{{else if .H2In}}proto h2{{end}}
  default_backend app
backend app
  {{if not .TCP}}http-reuse always{{end}}
  {{if .Faults}}
  balance leastconn
  option httpchk GET /healthz
  default-server check observe layer7 error-limit 5 on-error mark-down
  {{else if .Overload}}
  balance leastconn
  timeout queue 200ms
  default-server maxconn {{.Workers}}
  {{else}}
  balance roundrobin
  {{end}}
  {{range $i, $address := .Endpoints}}server s{{$i}} {{$address}} {{if $.H2}}proto h2{{end}}
  {{end}}
`

// Traefik runs without fastProxy, under which leasttime shares the load evenly, slow endpoint or not.
const traefikConfig = `
http:
  routers:
    app: {rule: "PathPrefix(\x60/\x60)", service: app}
  services:
    app:
      loadBalancer:
        strategy: leasttime
        passiveHealthCheck: {failureWindow: 10s, maxFailedAttempts: 1}
        servers:
          {{range .Endpoints}}- url: http://{{.}}
          {{end}}
`

func (p *proxy) writePeerConfig(pattern, text string) (err error) {
	var endpoints []string
	for _, u := range p.upstreams {
		endpoints = append(endpoints, u.address)
	}
	var b strings.Builder
	err = template.Must(template.New("").Option("missingkey=error").Parse(text)).Execute(&b, object{
		"Dir": p.rig.dir, "Cert": p.rig.certFile, "Address": p.address, "Port": p.address[strings.LastIndexByte(p.address, ':')+1:], "Endpoints": endpoints,
		"TLS": p.tlsIn, "H2": p.h2Out, "Faults": p.faults, "Large": p.large,
		"Root": os.Geteuid() == 0, // nginx then looks up a group "nobody", which not every system has
		"H2In": p.streams > 0, "LeastTime": p.leastTime && hasLeastTime(p.rig.report.Versions["nginx"]),
		"Overload": p.offered > 0, "Workers": overloadWorkers, "Site": p.site, "Sendfile": p.sendfile, "Gzip": p.gzip, "CacheDir": p.cacheDir,
		"Unpinned": p.unpinned, "GRPC": p.grpc, "Upgrades": p.tool == "websocket", "TCP": p.tcp,
		"Temp": []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"},
	})
	if err == nil {
		p.config, err = p.rig.write(pattern, strings.TrimSpace(b.String())+"\n")
	}
	return err
}

// hasLeastTime reports whether this version of free nginx has least_time.
func hasLeastTime(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major > 1 || minor >= 31)
}

func launchNginx(p *proxy) ([]string, error) {
	err := p.writePeerConfig("*.conf", nginxConfig)
	return []string{"nginx", "-e", "stderr", "-p", p.rig.dir, "-c", p.config}, err
}

func launchHAProxy(p *proxy) ([]string, error) {
	err := p.writePeerConfig("*.cfg", haproxyConfig)
	return []string{"haproxy", "-db", "-f", p.config}, err
}

func launchTraefik(p *proxy) ([]string, error) {
	err := p.writePeerConfig("*.yaml", traefikConfig)
	return []string{
		"traefik", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.public.address=" + p.address, "--providers.file.filename=" + p.config, "--providers.file.watch=false",
	}, err
}
