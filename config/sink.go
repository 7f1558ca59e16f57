package config

import (
	"cmp"
	"time"
)

// Sink is a broker or an object store that signal routes send to. It has one of its keys.
type Sink struct {
	// Kafka produces each signal as a record.
	Kafka *Kafka `key:"kafka"`
	// NATS publishes each signal to a JetStream stream.
	NATS *NATS `key:"nats"`
	// S3 puts each batch as an object.
	S3 *S3 `key:"s3"`
}

// Kafka is a topic of a Kafka cluster.
type Kafka struct {
	// Brokers are the host:port of some of the cluster's brokers.
	Brokers []string `key:"brokers"`
	// Topic must exist.
	Topic string `key:"topic"`
	// Compression packs batches of records.
	Compression string `key:"compression" default:"snappy" enum:"snappy,lz4,zstd,gzip,none"`
	// TLS encrypts the connections, even if the block is empty.
	TLS *PoolTLS `key:"tls"`
	// SASL signs in.
	SASL *SASL `key:"sasl"`
}

// SASL is how gw signs in to Kafka.
type SASL struct {
	// Mechanism is plain, scram-sha-256 or scram-sha-512.
	Mechanism string `key:"mechanism" default:"plain" enum:"plain,scram-sha-256,scram-sha-512"`
	// User is the name to sign in with.
	User string `key:"user"`
	// Password is the user's password.
	Password string `key:"password" secret:"true"`
}

// NATS is a subject that a JetStream stream takes.
type NATS struct {
	// URL is like nats://host:4222, with a user and password or a token if needed. Commas separate several.
	URL string `key:"url" secret:"true"`
	// Subject has no wildcards.
	Subject string `key:"subject"`
	// TLS encrypts the connections, even if the block is empty.
	TLS *PoolTLS `key:"tls"`
	// Credentials is a file with a user's JWT and seed.
	Credentials string `key:"credentials" file:"true"`
}

// S3 is a bucket of S3, or of a store that speaks its protocol.
type S3 struct {
	// Bucket must exist.
	Bucket string `key:"bucket"`
	// Prefix starts each object's name. In it, {date} and {hour} are those of the batch's first signal, in UTC.
	Prefix string `key:"prefix"`
	// Region is the bucket's. The default is $AWS_REGION, or else gw asks the store.
	Region string `key:"region"`
	// Endpoint is the URL of another store than AWS's. The bucket then goes in the path.
	Endpoint string `key:"endpoint"`
}

// batchDefaults suit one kind of sink.
type batchDefaults struct {
	signals     int
	bytes       Size
	concurrency int
	linger      time.Duration // under ack: stored; otherwise a second at most
}

func (s *Sink) batchDefaults() batchDefaults {
	switch {
	case s.Kafka != nil: // well within the brokers' usual message.max.bytes
		return batchDefaults{signals: 8192, bytes: 512 << 10, concurrency: 4}
	case s.NATS != nil:
		return batchDefaults{signals: 1024, bytes: 512 << 10, concurrency: 4}
	case s.S3 != nil:
		return batchDefaults{signals: 1 << 16, bytes: 8 << 20, concurrency: 2, linger: time.Minute}
	}
	return batchDefaults{signals: 64, bytes: 256 << 10, concurrency: 16}
}

// deriveBatches takes the zero Sink for a pool.
func (s *Signal) deriveBatches(to Sink) {
	defaults := to.batchDefaults()
	if to != (Sink{}) && s.Key != "" {
		defaults.concurrency = 1 // one large batch at a time keeps the order of all keys
	}
	if s.Ack != "stored" {
		defaults.linger = min(defaults.linger, time.Second)
	}
	if s.TTL > 0 {
		defaults.linger = min(defaults.linger, s.TTL/2)
	}
	s.MaxBatch = cmp.Or(s.MaxBatch, defaults.signals)
	s.Concurrency = cmp.Or(s.Concurrency, defaults.concurrency)
	s.Linger = cmp.Or(s.Linger, defaults.linger)
}

// BatchBytes returns the size of batches to the sink, for a route that states no max_batch_bytes.
// The zero Sink stands for a pool. SetDefaults leaves that key at 0, since a stated one also limits a signal.
func (s *Sink) BatchBytes() Size { return s.batchDefaults().bytes }
