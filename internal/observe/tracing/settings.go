package tracing

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/pemfile"
)

const (
	defaultEndpoint  = "http://localhost:4318"
	defaultShare     = 0.01
	defaultTimeout   = 10 * time.Second
	defaultQueueSize = 2048
	tracesPath       = "/v1/traces"
)

// Settings are a config's keys, and the OTEL_ variables that the SDK does not read itself.
type Settings struct {
	Sampler Sampler
	URL     string
	Files   []string // that were read

	header    http.Header
	timeout   time.Duration
	gzip      bool
	queueSize int
	tls       *tls.Config
}

// Sampler chooses the requests that get spans. It goes by chance, not by the
// trace id as the SDK's samplers do, since a client can choose that id.
type Sampler struct {
	Share float64
	// FollowsParent lets a trusted proxy's sampled flag decide.
	FollowsParent bool
}

// Draw reports whether one more request is sampled.
func (s Sampler) Draw() bool { return rand.Float64() < s.Share }

// Disabled reports whether the environment turns tracing off.
func Disabled() bool {
	return strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(variable("OTEL_TRACES_EXPORTER"), "none")
}

// Read joins a config with the environment. The config wins. No error quotes a
// variable's value, which may be a secret.
func Read(cfg *config.Tracing) (*Settings, error) {
	s := &Settings{timeout: defaultTimeout, header: http.Header{}, tls: &tls.Config{MinVersion: tls.VersionTLS12}}
	err := cmp.Or(s.readURL(cfg.Endpoint), s.readSampler(cfg.Sample), s.readHeaders(), s.readTransport(), s.readTLS(), s.readQueueSize())
	return s, err
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// exporterVariable prefers the variable for traces to that for all kinds of telemetry.
func exporterVariable(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, variable(name)
}

func (s *Settings) readURL(endpoint string) error {
	name, value := exporterVariable("ENDPOINT")
	s.URL = strings.TrimSuffix(strings.TrimRight(cmp.Or(endpoint, value, defaultEndpoint), "/"), tracesPath) + tracesPath
	if endpoint != "" {
		return nil
	}
	if name == "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" {
		s.URL = value
	}
	if _, ok := netaddr.ParseHTTPURL(s.URL); !ok {
		return fmt.Errorf("%s must be an http or https URL", name)
	}
	if name, protocol := exporterVariable("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return fmt.Errorf("%s must be http/protobuf, unless tracing.endpoint is set", name)
	}
	return nil
}

func (s *Settings) readSampler(share *float64) (err error) {
	var kind string
	kind, s.Sampler.FollowsParent = strings.CutPrefix(strings.ToLower(variable("OTEL_TRACES_SAMPLER")), "parentbased_")
	switch {
	case share != nil:
		s.Sampler.Share = *share
	case kind == "":
		s.Sampler.Share = defaultShare
	case kind == "always_on":
		s.Sampler.Share = 1
	case kind == "always_off":
	case kind == "traceidratio":
		s.Sampler.Share, err = strconv.ParseFloat(cmp.Or(variable("OTEL_TRACES_SAMPLER_ARG"), "1"), 64)
		if valid := err == nil && s.Sampler.Share >= 0 && s.Sampler.Share <= 1; !valid {
			return errors.New("OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1")
		}
	default:
		return errors.New("OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or without parentbased_")
	}
	return nil
}

func (s *Settings) readHeaders() error {
	name, list := exporterVariable("HEADERS")
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, escaped, found := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("%s must be like name=value,name=value", name)
		}
		s.header.Set(key, value)
	}
	return nil
}

func (s *Settings) readTransport() error {
	name, compression := exporterVariable("COMPRESSION")
	s.gzip = strings.EqualFold(compression, "gzip")
	if !s.gzip && compression != "" && !strings.EqualFold(compression, "none") {
		return fmt.Errorf("%s must be gzip or none", name)
	}
	if name, text := exporterVariable("TIMEOUT"); text != "" {
		milliseconds, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return fmt.Errorf("%s must be a number of milliseconds", name)
		}
		s.timeout = time.Duration(milliseconds) * time.Millisecond
	}
	return nil
}

func (s *Settings) readQueueSize() (err error) {
	s.queueSize, err = strconv.Atoi(cmp.Or(variable("OTEL_BSP_MAX_QUEUE_SIZE"), strconv.Itoa(defaultQueueSize)))
	if err != nil || s.queueSize < 1 {
		return errors.New("OTEL_BSP_MAX_QUEUE_SIZE must be a number above 0")
	}
	return nil
}

func (s *Settings) readTLS() error {
	if name, file := exporterVariable("CERTIFICATE"); file != "" {
		s.Files = append(s.Files, file)
		roots, err := pemfile.Authorities(file)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.tls.RootCAs = roots
	}
	if name, file := exporterVariable("CLIENT_CERTIFICATE"); file != "" {
		_, key := exporterVariable("CLIENT_KEY")
		s.Files = append(s.Files, file, key)
		pair, err := tls.LoadX509KeyPair(file, key)
		if err != nil {
			return fmt.Errorf("%s and its key: %w", name, err)
		}
		s.tls.Certificates = []tls.Certificate{pair}
	}
	return nil
}
