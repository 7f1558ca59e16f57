package kafka

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/sink"
)

const (
	// maxRecordBytes leaves the limit to the topic. A broker hangs up on a request of over 100 MiB.
	maxRecordBytes = 64 << 20
	// The library retries just long enough to follow a partition to its new leader. Then the queue does.
	retries   = 2
	retryWait = 100 * time.Millisecond
)

// options leave the producer idempotent, with acks from all replicas in sync,
// and with the hash of keys that Java's client has.
func options(cfg *config.Kafka) ([]kgo.Opt, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(cfg.Brokers...), kgo.ClientID("gw"), kgo.DisableClientMetrics(),
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32), kgo.ProducerBatchMaxBytes(maxRecordBytes),
		kgo.ProducerBatchCompression(codecOf(cfg.Compression)),
		kgo.RecordRetries(retries), kgo.RequestRetries(max(retries, len(cfg.Brokers))), kgo.UnknownTopicRetries(0),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryWait }), kgo.MetadataMinAge(retryWait),
	}
	if cfg.SASL != nil {
		opts = append(opts, kgo.SASL(mechanismOf(cfg.SASL)))
	}
	secure, err := sink.LoadTLS(cfg.TLS)
	if secure != nil {
		opts = append(opts, kgo.DialTLSConfig(secure))
	}
	return opts, err
}

func codecOf(name string) kgo.CompressionCodec {
	switch name {
	case "snappy":
		return kgo.SnappyCompression()
	case "lz4":
		return kgo.Lz4Compression()
	case "zstd":
		return kgo.ZstdCompression()
	case "gzip":
		return kgo.GzipCompression()
	}
	return kgo.NoCompression()
}

func mechanismOf(cfg *config.SASL) sasl.Mechanism {
	switch cfg.Mechanism {
	case "scram-sha-256":
		return scram.Auth{User: cfg.User, Pass: cfg.Password}.AsSha256Mechanism()
	case "scram-sha-512":
		return scram.Auth{User: cfg.User, Pass: cfg.Password}.AsSha512Mechanism()
	}
	return plain.Auth{User: cfg.User, Pass: cfg.Password}.AsMechanism()
}
