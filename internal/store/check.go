package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"
)

const evictionInterval = 5 * time.Second

// checkScript writes, because a server that is full or has become a replica still responds to PING.
const checkScript = `return redis.call('SET', KEYS[1], '1', 'PX', 1000)`

// These tags fall into the first, second and last third of a cluster's slots. So the checks
// also show a cluster that passes for one server, as it does to a user who may not ask for its slots.
var checks = []step{{script: checkScript, name: "gw:check{b}"}, {script: checkScript, name: "gw:check{c}"}, {script: checkScript, name: "gw:check{a}"}}

// findings are what is amiss with a store that takes writes. Each is "" or fit to print.
type findings struct {
	shardError      string
	eviction        string // the policy by which a server evicts keys
	evictionUnknown string // why gw cannot tell
}

// check fails if the store takes no write. One shard that fails costs only its own keys.
func (s *Store) check(ctx context.Context, client valkey.Client) error {
	var failures []error
	for _, result := range sendAll(ctx, client, checks) {
		if err := result.Error(); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) == len(checks) {
		return failures[0]
	}
	var shardError string
	if len(failures) > 0 {
		shardError = s.withoutPassword(failures[0])
	}
	if s.note(&s.findings.shardError, shardError) {
		s.log.Warn().Str("error", shardError).Msg("a shard of the store is away")
	}
	return nil
}

// note records a finding, and reports whether it has just come up.
func (s *Store) note(finding *string, text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	isNew := *finding == "" && text != ""
	*finding = text
	return isNew
}

// watchEviction looks until ctx ends, since the policy can change while a server runs.
func (s *Store) watchEviction(ctx context.Context, client valkey.Client) {
	for ; ctx.Err() == nil; sleep(ctx, evictionInterval) {
		var policy, unknown string
		if s.holdsKeys.Load() { // an evicted rate limit does little harm
			policy, unknown = s.evictionPolicy(ctx, client)
		}
		if s.note(&s.findings.eviction, policy) {
			s.log.Warn().Str("policy", policy).Msg("the store may evict keys, and a command can then run twice; set maxmemory-policy noeviction")
		}
		if s.note(&s.findings.evictionUnknown, unknown) {
			s.log.Warn().Str("error", unknown).Msg("gw cannot check whether the store may evict keys")
		}
	}
}

// evictionPolicy uses INFO, because hosted servers refuse CONFIG.
func (s *Store) evictionPolicy(ctx context.Context, client valkey.Client) (policy, unknown string) {
	for _, node := range client.Nodes() {
		ctx, cancel := context.WithTimeout(ctx, Timeout)
		info, err := node.Do(ctx, node.B().Info().Section("memory").Build()).ToString()
		cancel()
		_, refused := valkey.IsValkeyErr(err)
		name, limit := infoField(info, "maxmemory_policy"), infoField(info, "maxmemory")
		switch {
		case refused:
			unknown = s.withoutPassword(err)
		case err != nil: // the node is away, which is for check to report
		case name == "":
			unknown = "INFO shows no maxmemory_policy"
		case name != "noeviction" && limit != "0":
			return fmt.Sprintf("%.40s", name), ""
		}
	}
	return "", unknown
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
