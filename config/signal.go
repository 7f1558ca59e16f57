package config

import "time"

// Signal sets how a route queues signals and sends them on.
type Signal struct {
	// Path is where batches are POSTed, with a query if wanted. The default is the route's path.
	Path string `key:"path"`
	// Ack says how far a signal must get before its client has a response.
	Ack string `key:"ack" default:"stored" enum:"stored,queued,delivered"`
	// SpoolBytes is the largest backlog on disk.
	SpoolBytes Size `key:"spool_bytes" default:"1GiB" max:"1TiB"`
	// Key is a JSON Pointer to the value by which signals keep their order.
	Key string `key:"key"`
	// ID is where a sender puts its own id for a signal, which then takes the place of gw's.
	ID *SignalID `key:"id"`
	// Schema is a file with a JSON Schema. A request with a signal that breaks it gets 422.
	Schema string `key:"schema" file:"true"`
	// When has an internal route take a copy only if the field at each JSON Pointer has one of the values.
	When map[string][]string `key:"when"`
	// Unwrap is a JSON Pointer to the array of signals inside a body.
	Unwrap string `key:"unwrap"`
	// Reply replaces the response to a request that is taken.
	Reply *Reply `key:"reply"`
	// Also names signal routes that get a copy of every signal.
	Also []string `key:"also"`
	// Origins is what Gw-Origin may name.
	Origins []string `key:"origins"`
	// MaxOrigins is the most origins with a queue.
	MaxOrigins int `key:"max_origins" default:"1024" max:"65536"`
	// Service is sent as Wow-Service when set.
	Service string `key:"service"`
	// Headers are sent with every batch.
	Headers map[string]string `key:"headers" secret:"true"`
	// TTL is how long a signal may wait for delivery. The default is for ever under ack: stored, and else 30s.
	TTL time.Duration `key:"ttl"`
	// QueueCapacity is the most signals in a request, and the most unstored ones for an origin, those being sent included.
	QueueCapacity int `key:"queue_capacity" default:"65536" max:"16777216"`
	// QueueBytes is the most memory for the signals of the whole route.
	QueueBytes Size `key:"queue_bytes" default:"64MiB" max:"1TiB"`
	// Concurrency is the most batches in flight to one origin. The default is 16 for a pool; sinks have their own.
	Concurrency int `key:"concurrency" max:"4096" nonzero:"true"`
	// MaxBatch is the most signals in a batch. The default is 64 for a pool.
	MaxBatch int `key:"max_batch" max:"1048576" nonzero:"true"`
	// MaxBatchBytes is the largest batch. Unless it is stated, it is 256KiB for a pool, and a larger signal is sent alone.
	MaxBatchBytes Size `key:"max_batch_bytes" max:"1GiB"`
	// MaxSignalBytes is the largest signal. The default is the route's max_request_bytes. A stated MaxBatchBytes lowers it.
	MaxSignalBytes Size `key:"max_signal_bytes" max:"1GiB"`
	// Linger is how long a batch that is not full waits for more signals, up to half of their TTL. The default is none, except for S3.
	Linger time.Duration `key:"linger"`
	// Format is the form of a batch.
	Format string `key:"format" default:"json" enum:"json,array,ndjson,bulk"`
	// Gzip compresses batches. MaxBatchBytes counts the bytes before that.
	Gzip bool `key:"gzip"`
	// Envelope wraps each signal in an object that describes its request.
	Envelope *Envelope `key:"envelope"`
	// RetryOn are the statuses after which a batch goes again. The default is 401, 403, 404, 408, 429 and 5xx, and under ack: stored all but
	// 400, 413 and 422.
	RetryOn []int `key:"retry_on"`
	// SplitOn are the statuses after which a batch is halved.
	SplitOn []int `key:"split_on" default:"400,403,404,413,422,500"`
	// ParkFor is how long a parked signal is tried before it is a dead letter.
	ParkFor time.Duration `key:"park_for" default:"24h"`
	// AttemptTimeout is how long a batch waits for its response. The default is 30s, or with a TTL until the batch's deadline.
	AttemptTimeout time.Duration `key:"attempt_timeout"`
	// RetryBackoff is the wait before the first retry; it doubles.
	RetryBackoff time.Duration `key:"retry_backoff" default:"50ms"`
	// MaxRetryBackoff is the longest wait between attempts.
	MaxRetryBackoff time.Duration `key:"max_retry_backoff" default:"800ms"`
	// MaxAttempts is the most attempts for a signal; 0 means no limit.
	MaxAttempts int `key:"max_attempts" max:"1000000"`
	// IdleTimeout is how long an origin's empty queue is kept.
	IdleTimeout time.Duration `key:"idle_timeout" default:"1m"`
	// DeadLetter is the file that dropped signals are appended to. Under ack: stored the default is dead-letter/ROUTE.ndjson in state_dir.
	DeadLetter string `key:"dead_letter" file:"true" written:"true"`
	// DeadLetterBytes is the largest that file grows.
	DeadLetterBytes Size `key:"dead_letter_bytes" default:"1GiB" max:"1024TiB"`
}

// SignalID is where a sender puts its own id. It has one of the two.
type SignalID struct {
	// Field is a JSON Pointer to a string or number in the signal.
	Field string `key:"field"`
	// Header is a request header. Several signals in one request get it with -0, -1 and so on.
	Header string `key:"header"`
}

// Reply is what a signal route responds with once it has taken a request.
type Reply struct {
	// Status is a status from 200 to 299.
	Status int `key:"status" default:"200"`
	// Body is the response's body.
	Body string `key:"body"`
	// ContentType labels a body.
	ContentType string `key:"content_type" default:"application/json"`
}

// Envelope wraps each signal in an object that says where it came from.
type Envelope struct {
	// ID adds a UUID.
	ID bool `key:"id"`
	// Headers are the request headers to include.
	Headers []string `key:"headers"`
}
