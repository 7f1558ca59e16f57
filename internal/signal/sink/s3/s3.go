// Package s3 puts each batch as an object.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5" //nolint:gosec // Content-MD5 is how S3 finds a damaged upload
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/sink"
)

const awsEndpoint = "https://s3.amazonaws.com" // the library finds the region's own

// New connects to nothing.
func New(cfg *config.S3) *sink.Clients {
	shared := newCredentials() // so that an outage of the store does not have them fetched for each attempt
	return sink.NewClients(len("\n"), func() sink.Client { return &client{cfg: cfg, credentials: shared} })
}

type client struct {
	cfg         *config.S3
	credentials *credentials.Credentials
	store       *minio.Core // nil until the first batch
	transport   *http.Transport
}

// Send implements sink.Client.
func (c *client) Send(ctx context.Context, signals []sink.Signal, outcomes []sink.Outcome) {
	err := c.connect()
	if err == nil {
		err = c.put(ctx, objectName(c.cfg.Prefix, signals), pack(signals))
	}
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case err == nil:
		sink.Fill(outcomes, sink.Delivered, nil)
	case answer.Code == "ExpiredToken" || answer.Code == minio.InvalidAccessKeyID:
		c.credentials.Expire() // a file may have newer ones
		sink.Fill(outcomes, sink.Retry, causeOf(&answer))
	case !answered || answer.StatusCode == 0:
		sink.Fill(outcomes, sink.Retry, &sink.Cause{Err: err})
	case answer.Code == minio.EntityTooLarge || answer.StatusCode == http.StatusRequestEntityTooLarge:
		cause := causeOf(&answer)
		cause.TooLarge = true
		sink.Fill(outcomes, sink.Split, cause)
	default: // a store reads no signal, so no other answer speaks of one
		sink.Fill(outcomes, sink.Retry, causeOf(&answer))
	}
}

// causeOf leaves out the store's message, which may quote the request's credentials.
func causeOf(answer *minio.ErrorResponse) *sink.Cause {
	code := strings.TrimPrefix(answer.Code, fmt.Sprint(answer.StatusCode, " "))
	return sink.Answer(answer.StatusCode, fmt.Errorf("%d %.100s", answer.StatusCode, code))
}

func (c *client) connect() error {
	if c.store != nil {
		return nil
	}
	endpoint, err := url.Parse(cmp.Or(c.cfg.Endpoint, awsEndpoint))
	if err != nil {
		return err
	}
	opts := &minio.Options{
		Creds: c.credentials, Secure: endpoint.Scheme == "https", MaxRetries: 1, // that is attempts
		Region: cmp.Or(c.cfg.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	}
	if c.cfg.Endpoint != "" {
		opts.BucketLookup = minio.BucketLookupPath
	}
	c.transport, err = minio.DefaultTransport(opts.Secure)
	if err != nil {
		return err
	}
	c.transport.ResponseHeaderTimeout = 0 // attempt_timeout is the limit
	opts.Transport = c.transport
	c.store, err = minio.NewCore(endpoint.Host, opts)
	return err
}

// put makes one request. The signature covers the body by its MD5, which every store checks.
func (c *client) put(ctx context.Context, name string, body []byte) error {
	sum := md5.Sum(body) //nolint:gosec // as above
	opts := minio.PutObjectOptions{ContentType: "application/gzip", DisableContentSha256: true}
	_, err := c.store.PutObject(ctx, c.cfg.Bucket, name, bytes.NewReader(body), int64(len(body)), base64.StdEncoding.EncodeToString(sum[:]), "", opts)
	return err
}

// objectName sorts by the time of the first signal, and then by its place in its request.
func objectName(prefix string, signals []sink.Signal) string {
	received := time.Unix(0, signals[0].Received).UTC()
	prefix = strings.NewReplacer("{date}", received.Format(time.DateOnly), "{hour}", received.Format("15")).Replace(prefix)
	return fmt.Sprintf("%s%s-%s.ndjson.gz", prefix, received.Format("20060102T150405.000000Z"), sink.BatchID(signals))
}

// pack keeps no buffer for the next batch, which is mostly a minute away.
func pack(signals []sink.Signal) []byte {
	var packed bytes.Buffer
	var line []byte
	w := gzip.NewWriter(&packed)
	for i := range signals {
		line = signals[i].AppendLine(line[:0])
		_, _ = w.Write(line) // a buffer takes every write
	}
	_ = w.Close()
	return packed.Bytes()
}

// Close implements sink.Client.
func (c *client) Close() {
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}
