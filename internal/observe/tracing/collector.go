package tracing

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	maxAttempts = 3
	retryWait   = 250 * time.Millisecond
	maxResponse = 64 << 10
)

// collector is an otlptrace.Client. The SDK's own client for HTTP links all of
// gRPC into the program. The SDK makes one upload at a time.
type collector struct {
	settings *Settings
	queue    *queue
	client   *http.Client
	log      zerolog.Logger
	closed   context.Context
	failing  bool
}

func newCollector(closed context.Context, s *Settings, q *queue, log zerolog.Logger) *collector {
	return &collector{settings: s, queue: q, log: log, closed: closed, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tls, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute},
		Timeout:   s.timeout,
		// A redirect would take the credentials elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (*collector) Start(context.Context) error { return nil }

func (c *collector) Stop(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}

// UploadTraces logs a failure itself, once for each outage. The SDK would give
// it to a handler that belongs to the whole program.
func (c *collector) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()
	count := countSpans(spans)
	c.queue.waiting.Add(-count)
	err := c.upload(ctx, spans)
	if partial, ok := errors.AsType[rejectedError](err); ok {
		c.queue.notTaken.Add(min(partial.spans, uint64(count)))
	} else if err != nil {
		c.queue.notTaken.Add(uint64(count))
	}
	if err != nil && !c.failing {
		c.log.Warn().Err(err).Msg("spans are lost until the collector takes them again")
	} else if err == nil && c.failing {
		c.log.Info().Msg("the collector takes spans again")
	}
	c.failing = err != nil
	return nil
}

func (c *collector) upload(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	// TracesData has the encoding of ExportTraceServiceRequest, whose package needs gRPC.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if c.settings.gzip {
		body = fasthttp.AppendGzipBytes(nil, body)
	}
	for attempt := 1; ; attempt++ {
		again, err := c.post(ctx, body)
		if !again || attempt == maxAttempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Duration(attempt) * retryWait):
		}
	}
}

// post also reports whether OTLP allows another attempt.
func (c *collector) post(ctx context.Context, body []byte) (again bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.settings.URL, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	req.Header = c.settings.header.Clone()
	req.Header.Set("Content-Type", "application/x-protobuf")
	if c.settings.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	resp, err := c.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the URL may hold a secret
	}
	if err != nil {
		return true, err
	}
	defer resp.Body.Close()
	response, _ := io.ReadAll(io.LimitReader(resp.Body, maxResponse)) // without it, the status decides
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		again = resp.Header.Get("Retry-After") == "" // the queue cannot wait for seconds
	}
	if resp.StatusCode/100 != 2 {
		return again, fmt.Errorf("the collector responded with %d", resp.StatusCode)
	}
	return false, readPartialSuccess(response)
}

func countSpans(resources []*tracepb.ResourceSpans) (count int64) {
	for _, resource := range resources {
		for _, scope := range resource.ScopeSpans {
			count += int64(len(scope.Spans))
		}
	}
	return count
}

// rejectedError is a 200 that says that some of the spans were not taken.
type rejectedError struct {
	spans   uint64
	message string
}

func (e rejectedError) Error() string {
	return fmt.Sprintf("the collector rejected %d spans: %s", e.spans, e.message)
}

// readPartialSuccess reads an ExportTraceServiceResponse, whose own package needs gRPC.
func readPartialSuccess(response []byte) error {
	partial, _ := protowire.ConsumeBytes(findField(response, 1, protowire.BytesType))
	spans, _ := protowire.ConsumeVarint(findField(partial, 1, protowire.VarintType))
	if spans == 0 {
		return nil
	}
	message, _ := protowire.ConsumeBytes(findField(partial, 2, protowire.BytesType))
	return rejectedError{spans, text(message)}
}

// findField returns the encoded value of a protobuf field, or nil.
func findField(message []byte, number protowire.Number, kind protowire.Type) []byte {
	for {
		found, foundKind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		if found == number && foundKind == kind {
			return message[protowire.SizeTag(number):length]
		}
		message = message[length:]
	}
}
