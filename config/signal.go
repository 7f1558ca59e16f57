package config

import "time"

// Signal sets how a route queues signals and sends them on.
type Signal struct {
	// Path is where batches are POSTed, with a query if wanted. The default is the route's path.
	Path string `key:"path"`
	// Ack says when the caller is answered: once its signals are stored on disk, queued in memory only, or delivered.
	Ack string `key:"ack" default:"stored" enum:"stored,queued,delivered"`
	// SpoolBytes is the largest backlog on disk, under ack: stored; 429 beyond it.
	SpoolBytes Size `key:"spool_bytes" default:"1GiB" max:"1TiB"`
	// Key is a JSON Pointer. Signals with one value there keep their order, and their endpoint while it is up.
	Key string `key:"key"`
	// Unwrap is a JSON Pointer to the array of signals inside a body, such as /batch. A body with no array there is taken as it is.
	Unwrap string `key:"unwrap"`
	// Reply is the answer to a request that is taken, for a sender that expects another than 202.
	Reply *Reply `key:"reply"`
	// Also names other signal routes, each of which gets a copy of every signal.
	Also []string `key:"also"`
	// Origins is what Gw-Origin may name: pool (its endpoints), host:port or CIDR:port.
	Origins []string `key:"origins"`
	// MaxOrigins is the most origins with a queue at a time; 429 beyond it.
	MaxOrigins int `key:"max_origins" default:"1024" max:"65536"`
	// Service is sent as Wow-Service when set.
	Service string `key:"service"`
	// Headers are sent with every batch.
	Headers map[string]string `key:"headers" secret:"true"`
	// TTL is how long a signal may wait for delivery. The default is for ever under ack: stored, and else 30s.
	TTL time.Duration `key:"ttl"`
	// QueueCapacity is the most signals held for one origin, those being sent included. Under ack: stored it bounds one request only.
	QueueCapacity int `key:"queue_capacity" default:"65536" max:"16777216"`
	// QueueBytes is the most memory for the signals of the whole route.
	QueueBytes Size `key:"queue_bytes" default:"64MiB" max:"1TiB"`
	// Concurrency is the most requests at a time to one origin.
	Concurrency int `key:"concurrency" default:"16" max:"4096"`
	// MaxBatch is the most signals in a batch.
	MaxBatch int `key:"max_batch" default:"64" max:"1048576"`
	// MaxBatchBytes is the largest batch. Unless it is stated, it is 256KiB, and a larger signal is sent alone.
	MaxBatchBytes Size `key:"max_batch_bytes" max:"1GiB"`
	// MaxSignalBytes is the largest signal; 413 beyond it. The default is the route's max_request_bytes. A stated MaxBatchBytes lowers it.
	MaxSignalBytes Size `key:"max_signal_bytes" max:"1GiB"`
	// Linger is how long a batch that is not full waits for more signals.
	Linger time.Duration `key:"linger"`
	// Format is the form of a batch.
	Format string `key:"format" default:"json" enum:"json,array,ndjson,bulk"`
	// Gzip compresses batches.
	Gzip bool `key:"gzip"`
	// Envelope wraps each signal in an object with the time received and the client's address. The route then takes longer paths too, and keeps such a path, a query, and what unwrap leaves.
	Envelope *Envelope `key:"envelope"`
	// RetryOn are the statuses after which a batch goes again. If it is stated, a status in neither list drops the batch. The default is 401, 403, 404, 408, 429 and 5xx, and under ack: stored all but 400, 413 and 422.
	RetryOn []int `key:"retry_on"`
	// SplitOn are the statuses after which a batch is halved, to find the signals that cause them.
	SplitOn []int `key:"split_on" default:"400,403,404,413,422,500"`
	// ParkFor is how long a parked signal is tried before it is a dead letter.
	ParkFor time.Duration `key:"park_for" default:"24h"`
	// AttemptTimeout is how long a batch waits for its answer before it goes again. The default is 30s, or with a TTL until the batch's deadline.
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

// Reply is what a signal route answers once it has taken a request.
type Reply struct {
	// Status is from 200 to 299.
	Status int `key:"status" default:"200"`
	// Body is the answer's body.
	Body string `key:"body"`
	// ContentType labels a body.
	ContentType string `key:"content_type" default:"application/json"`
}

// Envelope wraps each signal in an object that says where it came from.
type Envelope struct {
	// ID adds a UUID, which no retry, restart or replay changes.
	ID bool `key:"id"`
	// Headers are the request headers to include. A final star stands for the rest of a name, as in ce-*.
	Headers []string `key:"headers"`
}
