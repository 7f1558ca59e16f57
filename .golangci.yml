version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run downward only; docs/architecture.md draws the layers.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["**/balance/*.go", "**/probe/*.go", "**/internal/budget/*.go", "**/internal/units/*.go", "**/internal/suggest/*.go", "**/internal/proto/wire/*.go", "**/internal/upstream/retry/*.go", "**/internal/observe/status/*.go", "!$test"]
          allow:
            - github.com/gw/gw/internal/task
            - github.com/gw/gw/internal/budget
          deny:
            - {pkg: github.com/gw/gw, desc: "a leaf imports nothing of gw but the budget and tasks"}
        task:
          list-mode: lax
          files: ["**/internal/task/*.go", "!$test"]
          deny:
            - {pkg: github.com/gw/gw, desc: "a task knows nothing of what it runs"}
        netloop:
          list-mode: lax
          files: ["**/internal/netloop/*.go", "**/internal/h2conn/*.go", "!$test"]
          allow:
            - github.com/gw/gw/internal/task
            - github.com/gw/gw/internal/netloop
            - github.com/gw/gw/internal/proto
          deny:
            - {pkg: github.com/gw/gw, desc: "sockets serve both sides of gw, and know neither"}
        config:
          list-mode: lax
          files: ["**/config/*.go", "**/filter/*.go", "!$test"]
          allow:
            - github.com/gw/gw/internal/proto/wire
            - github.com/gw/gw/internal/units
            - github.com/gw/gw/internal/suggest
            - github.com/gw/gw/internal/template
            - github.com/gw/gw/internal/netaddr
            - github.com/gw/gw/internal/regexsize
          deny:
            - {pkg: github.com/gw/gw, desc: "config and filter only describe"}
        pool:
          list-mode: lax
          files: ["**/pool/*.go", "!$test"]
          allow:
            - github.com/gw/gw/balance
          deny:
            - {pkg: github.com/gw/gw, desc: "pool knows only balance"}
            - {pkg: net/http, desc: pool knows nothing of HTTP}
        proto:
          list-mode: lax
          files: ["**/internal/proto/**", "!$test"]
          allow:
            - github.com/gw/gw/internal/task
            - github.com/gw/gw/internal/budget
            - github.com/gw/gw/config
            - github.com/gw/gw/internal/proto
          deny:
            - {pkg: github.com/gw/gw, desc: "formats and bytes have no policy"}
        server:
          list-mode: lax
          files: ["**/internal/server/**", "!$test"]
          allow:
            - github.com/gw/gw/internal/task
            - github.com/gw/gw/internal/netloop
            - github.com/gw/gw/internal/h2conn
            - github.com/gw/gw/internal/quicsocket
            - github.com/gw/gw/internal/budget
            - github.com/gw/gw/internal/proto
            - github.com/gw/gw/internal/server
            - github.com/gw/gw/internal/observe/status
          deny:
            - {pkg: github.com/gw/gw, desc: "client connections know nothing of routes"}
        transport:
          list-mode: lax
          files: ["**/internal/upstream/transport/**", "!$test"]
          allow:
            - github.com/gw/gw/internal/task
            - github.com/gw/gw/internal/netloop
            - github.com/gw/gw/internal/h2conn
            - github.com/gw/gw/internal/budget
            - github.com/gw/gw/internal/proto
            - github.com/gw/gw/internal/upstream/transport
          deny:
            - {pkg: github.com/gw/gw, desc: "connections to one endpoint do not balance"}
        upstream:
          list-mode: lax
          files: ["**/internal/upstream/**", "!$test"]
          allow:
            - github.com/gw/gw/internal/task
            - github.com/gw/gw/internal/netloop
            - github.com/gw/gw/internal/h2conn
            - github.com/gw/gw/internal/budget
            - github.com/gw/gw/config
            - github.com/gw/gw/internal/proto
            - github.com/gw/gw/internal/units
            - github.com/gw/gw/internal/suggest
            - github.com/gw/gw/internal/netaddr
            - github.com/gw/gw/pool
            - github.com/gw/gw/balance
            - github.com/gw/gw/probe
            - github.com/gw/gw/internal/upstream
            - github.com/gw/gw/internal/observe/status
          deny:
            - {pkg: github.com/gw/gw, desc: "a pool knows nothing of routes"}
        sinks:
          list-mode: lax
          files: ["**/internal/signal/sink/**", "!$test"]
          allow:
            - github.com/gw/gw/internal/task
            - github.com/gw/gw/config
            - github.com/gw/gw/internal/proto
            - github.com/gw/gw/internal/signal/intake
            - github.com/gw/gw/internal/signal/sink
            - github.com/gw/gw/internal/upstream
          deny:
            - pkg: github.com/gw/gw
              desc: a sink knows its seam, and not the queue or the proxy
        signal:
          list-mode: lax
          files: ["**/internal/signal/**", "!**/internal/signal/sink/**", "!$test"]
          allow:
            - github.com/gw/gw/internal/task
            - github.com/gw/gw/internal/budget
            - github.com/gw/gw/config
            - github.com/gw/gw/internal/proto
            - github.com/gw/gw/internal/units
            - github.com/gw/gw/internal/suggest
            - github.com/gw/gw/internal/netaddr
            - github.com/gw/gw/internal/signal
            - github.com/gw/gw/internal/statedir
            - github.com/gw/gw/internal/upstream/retry
            - github.com/gw/gw/internal/observe/status
          deny:
            - {pkg: github.com/gw/gw, desc: "a queue knows nothing of connections"}
        observe:
          list-mode: lax
          files: ["**/internal/observe/**", "!$test"]
          allow:
            - github.com/gw/gw/internal/budget
            - github.com/gw/gw/config
            - github.com/gw/gw/internal/proto
            - github.com/gw/gw/internal/units
            - github.com/gw/gw/internal/suggest
            - github.com/gw/gw/internal/netaddr
            - github.com/gw/gw/internal/observe
            - github.com/gw/gw/internal/server/simple
          deny:
            - {pkg: github.com/gw/gw, desc: "what is observed reports into a snapshot"}
        conf:
          list-mode: lax
          files: ["**/internal/conf/**", "!$test"]
          allow:
            - github.com/gw/gw/config
            - github.com/gw/gw/internal/proto
            - github.com/gw/gw/internal/units
            - github.com/gw/gw/internal/suggest
            - github.com/gw/gw/internal/netaddr
            - github.com/gw/gw/internal/conf
          deny:
            - {pkg: github.com/gw/gw, desc: "reading a file starts nothing"}
        below-proxy:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/demo/**", "!**/internal/gwtest/**", "!$test"]
          deny:
            - {pkg: "github.com/gw/gw/internal/proxy$", desc: only the gateway imports the proxy}
        gateway:
          list-mode: lax
          files: ["$all", "!**/cmd/**", "!**/bench/**", "!**/examples/**", "!**/kubernetes/**", "!**/internal/demo/**", "!**/internal/gwtest/**", "!$test"]
          deny:
            - {pkg: github.com/gw/gw/gateway, desc: only programs import the gateway}
            - {pkg: github.com/gw/gw/internal/conf/configfile, desc: only programs read YAML}

formatters:
  enable: [gofmt]
